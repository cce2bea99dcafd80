"""Events mode.

A group has one subscription with one monitored item, in the session's Publish loop. `EventSubscriber` keeps that item,
`EventRecorder` takes its messages, and `Refresher` asks for the alarms. selection and sieve have no I/O.
"""
