"""Logs go to stderr: JSON lines, or readable text on a terminal."""

import logging
import sys
from typing import Any

import structlog


def configure_logs(level: str = "info", style: str = "auto") -> None:
    readable = style == "console" or (style == "auto" and sys.stderr.isatty())
    renderer: Any = structlog.processors.JSONRenderer()
    if readable:
        # Quoting keeps a server's text from moving the cursor or forging a line.
        renderer = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), repr_native_str=True, sort_keys=False)
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", utc=True),
            # As plain text, because the richer forms show local variables, which may be secrets.
            structlog.processors.format_exc_info,
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
    # At no level may the libraries speak: asyncua logs whole requests, passwords included.
    for library in ("asyncua", "mqtt"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    logging.basicConfig(level=logging.WARNING, handlers=[_Forward()], force=True)


class _Forward(logging.Handler):
    """Keeps what asyncio and Python's warnings report in the same format as our own lines."""

    def emit(self, record: logging.LogRecord) -> None:
        structlog.get_logger().warning("library.log", logger_name=record.name, message=self.format(record))
