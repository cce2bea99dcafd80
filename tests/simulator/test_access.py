"""Who gets into a secured simulator, tried with asyncua's own client."""

from types import SimpleNamespace

import pytest
from asyncua import Client, ua
from asyncua.crypto import security_policies

from opcua2mqtt.pki import make_key_pair, save_key_pair
from opcua2mqtt.simulator import SECURE_POLICIES, Security


@pytest.fixture(scope="module")
def site(module_rig):
    folder, trusted = module_rig.new_folder("keys"), module_rig.new_folder("trusted")
    pairs = {name: make_key_pair(name, f"urn:test:{name}", ["127.0.0.1"]) for name in ("client", "user", "stranger")}
    for name, pair in pairs.items():
        save_key_pair(pair, folder / f"{name}.der", folder / f"{name}.pem")
    (trusted / "client.der").write_bytes(pairs["client"].der)
    security = Security(
        policies=SECURE_POLICIES,
        key_pair=make_key_pair("plc", "urn:test:plc", ["127.0.0.1"], server=True),
        anonymous=False,
        passwords={"reader": "right"},
        user_certificates=[pairs["user"].certificate],
        trusted_clients=trusted,
    )
    return SimpleNamespace(folder=folder, plc=module_rig.simulator_thread(security=security))


async def read(site, *, application="client", username=None, password=None, user=None):
    client = Client(site.plc.endpoint, timeout=30, watchdog_intervall=30)
    if application:
        client.application_uri = f"urn:test:{application}"
        files = (site.folder / f"{application}.der", site.folder / f"{application}.pem")
        await client.set_security(security_policies.SecurityPolicyBasic256Sha256, *files)
    if username:
        client.set_user(username)
        client.set_password(password)
    if user:
        await client.load_client_certificate(site.folder / f"{user}.der")
        await client.load_private_key(site.folder / f"{user}.pem")
    async with client:
        return await client.get_node("ns=2;s=Types/Byte").read_value()


async def test_three_policies_are_offered_in_both_modes(site):
    endpoints = await Client(site.plc.endpoint, timeout=30).connect_and_get_server_endpoints()
    assert len({(endpoint.SecurityPolicyUri, endpoint.SecurityMode) for endpoint in endpoints}) == 6
    assert ua.MessageSecurityMode.None_ not in [endpoint.SecurityMode for endpoint in endpoints]


@pytest.mark.parametrize("login", [{"username": "reader", "password": "right"}, {"user": "user"}])
async def test_a_known_user_gets_in_and_is_counted(site, login):
    created, activated = site.plc.create_session_calls, site.plc.activate_session_calls
    assert await read(site, **login) == 255
    assert (site.plc.create_session_calls, site.plc.activate_session_calls) == (created + 1, activated + 1)


@pytest.mark.parametrize(
    ("login", "refusal"),
    [
        ({"username": "reader", "password": "wrong"}, "BadUserAccessDenied"),
        ({"username": "admin", "password": "right"}, "BadUserAccessDenied"),
        ({"user": "stranger"}, "BadIdentityTokenRejected"),
        ({"user": "client"}, "BadIdentityTokenRejected"),
        ({}, "BadIdentityTokenRejected"),
        ({"application": "stranger", "username": "reader", "password": "right"}, "BadCertificateUntrusted"),
    ],
)
async def test_others_are_refused(site, login, refusal):
    with pytest.raises(ua.UaStatusCodeError, match=refusal):
        await read(site, **login)


async def test_the_discovery_channel_gives_no_session(site, monkeypatch):
    # The client would give up by itself, on finding no endpoint without security.
    monkeypatch.setattr(Client, "find_endpoint", staticmethod(lambda endpoints, *_: endpoints[0]))
    with pytest.raises(ua.UaStatusCodeError, match="BadSecurityPolicyRejected"):
        await read(site, application=None)
