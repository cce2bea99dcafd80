"""What `browse` and `check` ask of a server."""
