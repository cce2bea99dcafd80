"""Certificates, keys and the decision to trust a server. Nothing here touches the network."""

from opcua2mqtt.pki.certificates import PkiError, first_certificate, printable
from opcua2mqtt.pki.checks import check_files
from opcua2mqtt.pki.files import load_certificate
from opcua2mqtt.pki.keys import (
    KeyPair,
    client_key_pair,
    client_refused_advice,
    load_key_pair,
    make_key_pair,
    save_key_pair,
)
from opcua2mqtt.pki.tls import broker_tls_context, describe_tls_failure
from opcua2mqtt.pki.trust import judge_server

__all__ = [
    "KeyPair",
    "PkiError",
    "broker_tls_context",
    "check_files",
    "client_key_pair",
    "client_refused_advice",
    "describe_tls_failure",
    "first_certificate",
    "judge_server",
    "load_certificate",
    "load_key_pair",
    "make_key_pair",
    "printable",
    "save_key_pair",
]
