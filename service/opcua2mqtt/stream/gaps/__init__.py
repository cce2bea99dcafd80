"""What a group's streams have missed, and filling that from the server's history.

`reporting` declares, counts and logs gaps. Each stream has a `gap_list`, which `stored_lists` keeps in the outbox and
in the status. `backfill` has those gaps read from the server, at the times that `clock_log` gives, and `history` stores
what comes back.
"""
