"""Publishing a backlog and the status topics to one broker.

From the top: `publisher` keeps a connection up, which `login` opens. `sender` and `status_topics` put packets into its
`window`. What the broker will not take is the matter of `denials`, `hang_ups` and `size_limit`.
`reconnecting` and `waiting` serve the Sparkplug node too.
"""
