"""What a server offers and a bridge is asked to do."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Work:
    """The tags, their pace, and the form in which they are published."""

    server: str  # "node-opcua", "milo" or "prepared"
    tags: int  # of each source
    sources: int = 1
    interval: float = 1.0  # seconds from one cycle to the next
    depth: int = 1  # values of each tag in a cycle
    response_size: int = 1000  # values; node-opcua sends no more than this
    saturate: bool = False  # every Publish request is answered at once, whatever the interval
    poll: bool = False
    format: str = "grouped"  # with "event", each tag is an alarm, which comes or goes in each cycle
    streams: int = 1  # of each source, all in that format
    secure: bool = False

    @property
    def cycle(self):
        """The values that all sources give in one interval."""
        return self.tags * self.sources * self.depth

    @property
    def message_per_value(self):
        return self.format in ("record", "tag", "event")

    @property
    def queue_size(self):
        """The bridge's default, or enough for two cycles."""
        return max(10, 2 * self.depth)

    def names(self):
        """Each is also the tag's string identifier, in namespace 2."""
        return [f"Line4.Tag{index:06}" for index in range(self.tags)]
