"""A Sparkplug B 3.0 edge node. It is imported only where it is configured.

In: each group's `feed` turns batches into `metrics`, by `datatypes` and `names`, and keeps the current values of its
`device`. The outbox stores the metrics, each with its name and type.
Out: the `node` keeps a connection up and hears `commands`. Its `session` sends the `births`, and then the `data` that
`lanes` reads from the outbox, through its `sequencer`. `protobuf` is the wire format, and `decode` reads it back.
"""
