"""`run`: the service."""

import os
import signal
import sys
from typing import Annotated

import structlog
import typer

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
    # Until the service takes the signals, there is nothing to save. Its imports come after, as they take a moment.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    from opcua2mqtt.app.reload import load_checked
    from opcua2mqtt.app.runtime import run_loop
    from opcua2mqtt.app.service import Service

    service, exit_code = Service(path, load_checked(path)), 1
    try:
        exit_code = run_loop(service.print_messages() if print_only else service.publish_messages())
    except* BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        exit_code = 0
    except* BridgeError as errors:
        log.error("bridge.failed", reason=str(_first(errors)))
    except* Exception:
        log.exception("bridge.crashed")
    raise typer.Exit(exit_code)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
