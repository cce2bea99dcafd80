"""Reading a PLC: channel, session, subscription or poll, and decoding."""
