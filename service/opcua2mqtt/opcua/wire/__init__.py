"""Bytes on the socket: frames, the secure channel, and OPC UA's binary encoding."""
