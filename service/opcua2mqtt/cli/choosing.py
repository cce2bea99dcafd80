"""The --source option."""

from typing import Annotated

import typer

from opcua2mqtt.config import Config, Source
from opcua2mqtt.config.problems import printable
from opcua2mqtt.errors import ConfigError

SourceId = Annotated[str | None, typer.Option("--source", metavar="ID", help="The id of one source of the file.")]


def choose_source(config: Config, source_id: str | None) -> Source:
    """Without an id, the only source."""
    fitting = [source for source in config.sources if source_id in (None, source.id)]
    if len(fitting) == 1:
        return fitting[0]
    ids = ", ".join(source.id for source in config.sources[:50])
    what = "there are several sources" if source_id is None else f"there is no source {source_id!r}"
    raise ConfigError(printable(f"{what}; choose one with --source: {ids}"))
