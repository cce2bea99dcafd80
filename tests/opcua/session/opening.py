"""Opens a session in the test's own process."""

import json
import tempfile
from pathlib import Path

from opcua2mqtt.config import load_config
from opcua2mqtt.opcua.session.connect import connect


async def open_and_close(source):
    """Takes an entry of `sources` whose paths are absolute. Returns the link, closed."""
    async with connect(_loaded(source)) as link:
        await link.open_session(30)
        assert await link.close_session()
    return link


def _loaded(source):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "bridge.yaml"
        path.write_text(json.dumps({"sources": [source]}, default=str))
        return load_config(path, {}).sources[0].config
