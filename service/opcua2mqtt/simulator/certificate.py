"""The simulator's own certificate."""

from collections.abc import Sequence
from pathlib import Path

from opcua2mqtt.pki import KeyPair, load_key_pair, make_key_pair, save_key_pair
from opcua2mqtt.simulator.options import APPLICATION_URI

CERT_FILE = "cert.der"
KEY_FILE = "key.pem"


def own_key_pair(folder: Path, hosts: Sequence[str]) -> KeyPair:
    """Made only once, so that a client's trust in it outlasts a restart."""
    cert = folder / CERT_FILE
    key = folder / KEY_FILE
    if not cert.exists():
        save_key_pair(make_key_pair("opcua2mqtt simulator", APPLICATION_URI, hosts, server=True), cert, key)
    return load_key_pair(cert, key)
