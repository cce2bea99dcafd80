"""Bounds that several layers enforce."""

MAX_NODES = 200_000  # in one source
MAX_RESPONSE_BYTES = 64 * 1024 * 1024
MAX_DEPTH = 64  # of nested values, and of paths
