"""The configuration: its models, and how a file and the environment become them."""

from opcua2mqtt.config.broker import MqttConfig, TlsConfig
from opcua2mqtt.config.loading import config_from_data, load_config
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
    PublishConfig,
    ReconnectConfig,
    Source,
    SourceConfig,
    SubscribeConfig,
)

__all__ = [
    "AuthConfig",
    "BufferConfig",
    "CertConfig",
    "Config",
    "HttpConfig",
    "LogConfig",
    "MqttConfig",
    "PublishConfig",
    "ReconnectConfig",
    "ShardConfig",
    "Source",
    "SourceConfig",
    "SubscribeConfig",
    "TlsConfig",
    "config_from_data",
    "load_config",
]
