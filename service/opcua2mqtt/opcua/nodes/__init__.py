"""From the configured nodes to one session's node ids, and what the server says about them."""
