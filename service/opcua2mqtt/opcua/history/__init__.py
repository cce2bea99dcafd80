"""Filling gaps from the server's history (Part 11).

A group's `filler` takes one gap at a time from its sink. It widens that by `margins`, and awaits the `arrival` of its
values in the history. Then it divides it by `slicing`, and reads each slice with the `reader`, which speaks `messages`.
"""
