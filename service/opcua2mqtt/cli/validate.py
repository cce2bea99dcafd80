"""`validate`: the offline check of a configuration and the files that it names."""

import sys

from opcua2mqtt.cli.arguments import ConfigPath
from opcua2mqtt.config import Config, Source, load_config
from opcua2mqtt.config.problems import printable
from opcua2mqtt.config.values import format_duration
from opcua2mqtt.errors import ConfigError
from opcua2mqtt.model import Subtree
from opcua2mqtt.pki import check_files


def command(path: ConfigPath = None) -> None:
    """Check the configuration, its sheets and its certificates. Connects to nothing and writes nothing."""
    config = load_config(path, name_missing_files=True)
    errors, warnings = check_files(config)
    for warning in (*config.warnings, *warnings):
        print(f"warning: {warning}", file=sys.stderr)
    if errors:
        raise ConfigError(errors)
    print("The configuration is valid.")
    print(printable(f"  broker: {config.mqtt.host} port {config.mqtt.port}{' with TLS' if config.mqtt.secure else ''}"))
    for source in config.sources:
        print(printable(f"  source {source.id}: {_summary(source, config)}"))


def _summary(source: Source, config: Config) -> str:
    read = source.config
    subtrees = sum(isinstance(node.target, Subtree) for node in read.nodes)
    counts = {"node": len(read.nodes) - subtrees, "subtree": subtrees}
    what = " and ".join(f"{count:,} {noun}{'s' if count > 1 else ''}" for noun, count in counts.items() if count)
    parts = [
        f"{what} from {read.endpoint}",
        f"polled every {format_duration(read.interval)}" if read.interval else "subscribed",
        "not secured" if read.security_policy == "none" else f"{read.security_policy} with {read.security_mode}",
        f"published to {source.publish.topic}",
    ]
    if config.shard.count > 1:
        parts.append(f"on shard {config.shard.owner_of(source.id)}")
    return ", ".join(parts)
