"""`schema`: the configuration's JSON Schema."""

import json

from opcua2mqtt.config.schema import json_schema


def command() -> None:
    """Print the JSON Schema of the configuration, for completion and checks in an editor."""
    print(json.dumps(json_schema(), indent=2))
