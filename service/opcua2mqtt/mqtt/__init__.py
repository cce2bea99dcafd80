"""Publishing the outbox and the status topics to the broker."""
