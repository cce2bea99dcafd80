"""Subscribe mode.

`Publishing` is a session's one Publish loop. Each subscribed group has a `Subscriber`, which keeps its monitored items
as configured, and a `ValueRecorder`, to which the loop hands its messages. Its base, `Recorder`, also serves events.
sequence, overflow and sizing have no I/O.
"""
