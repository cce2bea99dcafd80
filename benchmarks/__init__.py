"""The bridge and two peers on the same work. docs/performance.md has the method."""
