"""The configuration: its models, and how a file and the environment become them."""

from opcua2mqtt.config.broker import MqttConfig, TlsConfig
from opcua2mqtt.config.events import EventsConfig
from opcua2mqtt.config.groups import Group, Source, Stream
from opcua2mqtt.config.loading import config_from_data, load_config
from opcua2mqtt.config.publish import DEFAULT_BROKER, SPARKPLUG
from opcua2mqtt.config.reading import AUTO_QUEUE, SubscribeConfig
from opcua2mqtt.config.service import (
    BufferConfig,
    Config,
    HttpConfig,
    LogConfig,
    ShardConfig,
)
from opcua2mqtt.config.source import (
    AuthConfig,
    CertConfig,
    ReconnectConfig,
    SourceConfig,
)
from opcua2mqtt.config.sparkplug import SparkplugConfig
from opcua2mqtt.config.trigger import TriggerConfig, When

__all__ = [
    "AUTO_QUEUE",
    "DEFAULT_BROKER",
    "SPARKPLUG",
    "AuthConfig",
    "BufferConfig",
    "CertConfig",
    "Config",
    "EventsConfig",
    "Group",
    "HttpConfig",
    "LogConfig",
    "MqttConfig",
    "ReconnectConfig",
    "ShardConfig",
    "Source",
    "SourceConfig",
    "SparkplugConfig",
    "Stream",
    "SubscribeConfig",
    "TlsConfig",
    "TriggerConfig",
    "When",
    "config_from_data",
    "load_config",
]
