"""From batches to messages. Plain functions with no I/O."""
