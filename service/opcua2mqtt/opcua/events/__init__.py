"""Events mode.

A group has one subscription with one monitored item, in the session's Publish loop. `EventSubscriber` keeps that item,
`EventRecorder` takes its messages, and `Refresh` says when to ask for the alarms.
`selection` and `severity_filter` have no I/O.
"""
