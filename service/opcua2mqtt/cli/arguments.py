"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

ConfigPath = Annotated[
    Path | None,
    typer.Argument(
        metavar="CONFIG",
        help="The YAML file. Without it: OPCUA2MQTT_CONFIG, or the environment alone.",
        show_default=False,
    ),
]
