"""Keeps what a broker retains true, also while the PLC is away and after an edit.

`current` notes a group's `latest_values` and sends `repeats` of them; `saved_values` carries them over a clean stop.
`alarms` does the like for a list of alarms. `snapshots` stores messages that replace each other, and `topics` clears
those that no stream uses. They store in a `background_job`, which no reader waits for, through the group's `context`.
"""
