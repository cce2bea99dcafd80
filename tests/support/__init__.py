"""The rig that the integration tests share. docs/development.md describes it."""
