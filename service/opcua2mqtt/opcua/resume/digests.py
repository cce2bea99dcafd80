"""Short stand-ins for the settings that a stored session must still match."""

import hashlib

from opcua2mqtt import pki
from opcua2mqtt.config import Group, SourceConfig
from opcua2mqtt.opcua.events.selection import STANDARD


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def peer_digest(config: SourceConfig) -> str:
    """Who talks to whom. A stored token is shown to nobody else. Raises PkiError."""
    auth = config.auth
    pairs = [pki.client_key_pair(config.cert)] if config.cert else []
    if auth.cert and auth.key:
        pairs.append(pki.load_key_pair(auth.cert, auth.key))
    security = config.security_policy, config.security_mode
    return digest(config.endpoint, security, auth.kind, auth.username, [pair.der for pair in pairs])


def plan_digest(group: Group, resume_window: float) -> str:
    """The sizes of the queues of values are left out, as those can be changed in place."""
    if group.events:  # another release may ask for other standard fields
        return digest(group.mode, group.events.requested, STANDARD, resume_window)
    group = group.subscribed
    block = group.subscribe
    hashed = hashlib.sha256(
        ascii((group.mode, block.publishing_interval, block.sampling_interval, resume_window)).encode()
    )
    for spec in group.nodes:
        hashed.update(ascii((spec.name, spec.target, spec.sampling_interval, spec.deadband)).encode())
    return hashed.hexdigest()
