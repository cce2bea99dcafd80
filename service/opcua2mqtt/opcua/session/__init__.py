"""From an address to an activated session, and calls that are sized to its server."""
