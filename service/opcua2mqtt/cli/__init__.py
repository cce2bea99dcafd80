"""The command line. This module imports no library, so that a signal is taken from the first moment."""

import os
import signal
import sys

# For these a signal is the ordinary end. Any other command that is interrupted has not done its job.
_UNTIL_STOPPED = ("run", "watch", "demo", "simulate")
_STOP = (signal.SIGTERM, signal.SIGINT)


def main() -> None:
    command = sys.argv[1] if sys.argv[1:] else None
    if command in _UNTIL_STOPPED:
        # Until the command's event loop takes the signals, there is nothing to save.
        for number in _STOP:
            signal.signal(number, lambda *_: os._exit(0))
    if command == "run":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        # structlog loads it if it can, at 4 MiB, for a form of tracebacks that we do not use.
        sys.modules.setdefault("rich", None)  # type: ignore[arg-type]
    try:
        from opcua2mqtt.cli.dispatch import dispatch

        dispatch()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        if command in _UNTIL_STOPPED:
            # A closed loop puts the defaults back, and a second signal would replace the exit code.
            for number in (*_STOP, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
