"""Runs the command that was asked for. Each is a module with `command`: a function, or a Typer group."""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from opcua2mqtt.errors import BridgeError
from opcua2mqtt.logs import configure_logs

COMMANDS = ("run", "validate", "check", "browse", "watch", "cert", "import", "demo", "simulate", "schema")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(import_module("importlib.metadata").version("opcua2mqtt"))
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Read PLCs over OPC UA and publish JSON to MQTT."""


def dispatch() -> None:
    # Typer's own tracebacks can show local variables, which may be secrets.
    # Its help in boxes shows a flag as if it took a value, which the plain help does not.
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"max_content_width": 120},
    )
    app.callback()(_root)
    # Loading only the command asked for keeps the others' libraries out of the service's memory.
    for name in [name for name in COMMANDS if sys.argv[1:2] == [name]] or COMMANDS:
        command = import_module(f"{__package__}.{name.replace('import', 'import_')}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, short_help=command.__doc__.partition("\n")[0])(command)  # wrapped, and not cut
    configure_logs()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a tag's name need not fit the terminal's encoding
    try:
        app(prog_name="opcua2mqtt")
    except BridgeError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:  # such as a full disk under stdout
        sys.exit(f"opcua2mqtt: {error}")
