"""Trigger mode: one Read of all of a group's nodes each time that its trigger fires.

`firings` decides which Read may pass for which firing, `watch` feeds it from a subscription to the trigger, and
`reader` does the reading and the storing.
"""
