"""The certificates of one plant, and sources that use them, for tests that run the real command."""

import itertools

from opcua2mqtt.pki import KeyPair, first_certificate
from opcua2mqtt.simulator import SECURE_POLICIES, Security
from tests.pki.factory import URI, certificate, rsa_key, write
from tests.support.bridge import source

MODES = ("sign", "sign_and_encrypt")
IDENTITIES = ("anonymous", "username", "certificate")
COMBINATIONS = list(itertools.product(SECURE_POLICIES, MODES, IDENTITIES))
PASSWORD = "Kx7-tolle-Wolle-93"


class Site:
    """A PLC that trusts one client and knows one user, and a `pki_dir` that pins it."""

    def __init__(self, folder, *, server=None, client=None):
        self.pki = folder / "pki"
        self.server = server or certificate()
        self.server_pair = KeyPair(first_certificate(self.server.der), self.server.key)
        self.client = client or certificate("bridge", uri="urn:test:bridge", key=rsa_key("root"))
        self.user = certificate("reader", uri="urn:test:reader", key=rsa_key("intermediate"))
        self.server_files = self.server.save(folder / "plc", "plc", "pem")
        self.trusted_client = write(folder / "plc" / "clients" / "bridge.der", self.client.der)
        write(self.pki / "plc.der", self.server.der)
        self.client.save(self.pki, "own")
        self.user.save(self.pki, "user")

    def simulator_security(self, **changes):
        settings = {
            "policies": ("none", *SECURE_POLICIES),
            "key_pair": self.server_pair,
            "passwords": {"reader": PASSWORD},
            "user_certificates": [self.user.certificate],
            "trusted_clients": self.trusted_client.parent,
        }
        return Security(**settings | changes)

    def node_options(self, **changes):
        return {
            "policies": ["none", *SECURE_POLICIES],
            "certificate": self.server_files[0],
            "privateKey": self.server_files[1],
            "applicationUri": self.server_pair.application_uri or URI,
            "users": {"reader": PASSWORD},
            "userCertificates": [self.pki / "user.der"],
            "trustedClients": [self.trusted_client],
        } | changes

    def source(self, id, plc, policy="basic256sha256", mode="sign_and_encrypt", identity="anonymous", **changes):
        """`auth` and `cert` among the changes are laid over the usual keys, and None takes one away."""
        auth = {
            "anonymous": {},
            "username": {"username": "reader", "password": PASSWORD},
            "certificate": {"cert": "user.der", "key": "user.key.pem"},
        }[identity]
        cert = {"pki_dir": self.pki, "cert": "own.der", "key": "own.key.pem", "trust_server_certs": ["plc.der"]}
        blocks = {"auth": {"kind": identity, **auth}} | ({} if policy == "none" else {"cert": cert})
        for name, block in blocks.items():
            changes[name] = {key: value for key, value in (block | changes.get(name, {})).items() if value is not None}
        return source(id, plc.endpoint, security_policy=policy, security_mode=mode, **changes)


def wait_for_values(bridge, id, count=2):
    """The first messages that a bridge run with --print shows for a source."""

    def enough():
        assert not bridge.events("auth.failed", source=id), bridge.events("auth.failed", source=id)
        found = [message["payload"] for message in bridge.printed if message["attributes"]["opcua.source"] == id]
        return found if len(found) >= count else None

    return bridge.wait_for(enough, f"values of {id}")


def failure(bridge, id):
    """The reason for which a source has ended."""
    return bridge.wait_for_event("auth.failed", source=id)["reason"]


def assert_unbroken(bridge, *ids):
    """Stops the bridge. No link was lost, and these sources have every value of the counter and still get more."""
    for id in ids:
        wait_for_values(bridge, id, len(wait_for_values(bridge, id)) + 2)
    assert bridge.stop() == 0
    assert not bridge.events("source.disconnected")
    for id in ids:
        counts = [payload["Counter"] for payload in wait_for_values(bridge, id) if "Counter" in payload]
        assert counts == list(range(counts[0], counts[-1] + 1))
