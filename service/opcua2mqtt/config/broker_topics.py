"""What a stream that retains must know of the brokers."""

from opcua2mqtt.config.broker import MqttConfig
from opcua2mqtt.config.service import Config, ShardConfig

# `opcua2mqtt check` tries a retained will on the second.
_OF_PROCESS = ("status", "check")


class BrokerTopics:
    """Which entries lead to one broker, and where the status topics are.

    It only grows, since a running broker never changes, and a removed source still has the last word on its topic.
    """

    def __init__(self, config: Config | None = None) -> None:
        self.status: set[tuple[str, str]] = set()  # each as `key` gives it
        self._shard = config.shard if config else ShardConfig()
        self._entries: dict[str, MqttConfig] = {}
        self._first: dict[str, str] = {}  # for each entry, the first with its address
        if config:
            self.add(config)

    def add(self, config: Config) -> None:
        for name, entry in config.all_brokers.items():
            self._entries.setdefault(name, entry)
        suffixes = [(index, suffix) for index in range(self._shard.count) for suffix in _OF_PROCESS]
        suffixes += [(self._shard.owner_of(source.id), f"sources/{source.id}") for source in config.sources]
        by_address: dict[tuple[str, int], str] = {}
        for name, entry in self._entries.items():
            self._first[name] = by_address.setdefault((entry.host.lower(), entry.port), name)
            if entry.status_prefix is None:
                continue
            # A generated id is random, so no topic meets it by chance.
            client_id = entry.client_id or "{client_id}"
            for index, suffix in suffixes:
                prefix = entry.status_prefix_for(self._shard.client_id(client_id, index))
                self.status.add(self.key(name, f"{prefix}/{suffix}"))

    def first_entry(self, broker: str) -> str:
        """The one name for all entries that have this one's host and port."""
        return self._first.get(broker, broker)

    def key(self, broker: str, topic: str) -> tuple[str, str]:
        """Equal for two messages of which the broker retains only the later."""
        return self.first_entry(broker), topic

    def is_status(self, broker: str, topic: str) -> bool:
        return self.key(broker, topic) in self.status
