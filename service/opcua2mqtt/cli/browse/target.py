"""What `browse` was pointed at: an address, or a source of a configuration."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from opcua2mqtt.cli.choosing import choose_source
from opcua2mqtt.config import Source, SourceConfig, load_config
from opcua2mqtt.config.addresses import parse_endpoint
from opcua2mqtt.errors import ConfigError

# A host name alone could be a mistyped file name, so it needs the scheme or a port.
_ADDRESS = re.compile(r"[0-9.]+|\[[0-9a-fA-F:.]+\](:[0-9]+)?|[^/]+:[0-9]+")
_WITHOUT_PORT = re.compile(r"(opc\.tcp://(?:[^/:\[]+|\[[^\]]+\]))(?=/|$)", re.IGNORECASE)


class Target(NamedTuple):
    """The server to browse, and where its settings came from."""

    source: Source
    file: Path | None  # None for a bare address, which is tried without security or login
    place: int = 0  # of the source in the file

    @property
    def names_in_topic(self) -> bool:
        return any(group.names_in_topic for group in self.source.groups)


def parse_target(text: str, source_id: str | None) -> Target:
    if "://" not in text and not _ADDRESS.fullmatch(text):
        if not Path(text).suffix.lower().startswith((".y", ".json")) and not os.path.lexists(text):
            raise ConfigError("there is no such file. For a server, write its address as in opc.tcp://host:4840")
        loaded = load_config(Path(text), without_nodes=True)
        source = choose_source(loaded, source_id)
        return Target(source, Path(text), loaded.sources.index(source))
    if source_id is not None:
        raise ConfigError("--source chooses among the sources of a configuration, and is not used with an address")
    endpoint = _WITHOUT_PORT.sub(r"\1:4840", text if "://" in text else f"opc.tcp://{text}", count=1)
    try:
        parse_endpoint(endpoint)
    except ValueError as error:
        raise ConfigError(f"the endpoint {error}") from None
    config = SourceConfig(endpoint=endpoint, security_policy="none", security_mode="none")
    return Target(Source("plc", config, groups=()), None)
