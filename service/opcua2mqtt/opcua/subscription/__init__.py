"""Subscribe mode.

`Publishing` is a session's one Publish loop. Each subscribed group has a `Subscriber`, which keeps its monitored items
as configured, and a `Recorder`, to which the loop hands its messages. sequence, overflow and sizing have no I/O.
"""
