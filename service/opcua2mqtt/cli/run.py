"""`run`: the service."""

import os
import sys
from typing import Annotated

import structlog
import typer

from opcua2mqtt.app.runtime import run_loop
from opcua2mqtt.app.service import Service
from opcua2mqtt.cli.arguments import ConfigPath
from opcua2mqtt.errors import BridgeError

log = structlog.get_logger()


def command(
    path: ConfigPath = None,
    print_only: Annotated[
        bool, typer.Option("--print", help="Write each message to stdout as a JSON line. No broker, no stored state.")
    ] = False,
) -> None:
    """Read the PLCs and publish to the broker, until stopped."""
    service = Service(path)
    exit_code = 1
    try:
        exit_code = run_loop(service.print_messages() if print_only else service.publish_messages())
    except* BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        exit_code = 0
    except* (BridgeError, OSError) as errors:
        log.error("bridge.failed", reason=str(_first(errors)))
    except* Exception:
        log.exception("bridge.crashed")
    raise typer.Exit(exit_code)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
