from pathlib import Path

from opcua2mqtt.importers import import_file
from tests.config.helpers import load

SAMPLES = Path(__file__).parent / "samples"


def sample(name):
    return (SAMPLES / name).read_text(encoding="utf-8")


def imported(folder, text):
    path = folder / "theirs"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return import_file(path)


def convert(folder, text, environ=None):
    """The result as the bridge reads it, and as the import gave it."""
    result = imported(folder, text)
    return load(folder, result.yaml, environ), result


def groups(config):
    return [group for source in config.sources for group in source.groups]


def topics(config):
    """Each node's name and topic, in the order of the result."""
    return [
        (node.name, stream.topic.replace("{name}", node.name))
        for group in groups(config)
        for node in group.nodes
        for stream in group.streams
    ]


def ids_and_names(group):
    return [(str(node.target), node.name) for node in group.nodes]
