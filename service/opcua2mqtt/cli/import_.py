"""`import`: another tool's configuration as ours."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from opcua2mqtt.importers import import_file


def command(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Telegraf's TOML, OPC Publisher's JSON, or a pipeline YAML.")
    ],
) -> None:
    """Print our YAML for another tool's configuration. What could not be carried over is listed on stderr."""
    imported = import_file(file)
    # As UTF-8 whatever the console's code page, since this output is saved as a file.
    sys.stdout.buffer.write(imported.yaml.encode())
    sys.stdout.flush()
    sections = {"Not carried over": imported.not_carried, "Different now": imported.changed, "To do": imported.to_do}
    for title, lines in sections.items():
        if lines:
            print(f"{title}:", *(f"  - {line}" for line in lines), sep="\n", file=sys.stderr)
