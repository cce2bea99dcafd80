"""What the client checks, and what it puts up with, while it opens a secured session."""

import copy

import pytest
from asyncua import ua
from asyncua.server.internal_session import InternalSession

from opcua2mqtt.errors import LinkError
from tests.opcua.session.opening import open_and_close
from tests.pki.factory import certificate
from tests.pki.site import Site


@pytest.fixture(scope="module")
def site(module_rig):
    """Its server's certificate has no application URI, which a pin makes up for."""
    return Site(module_rig.new_folder("site"), server=certificate(uri=None))


@pytest.fixture(scope="module")
def plc(module_rig, site):
    return module_rig.simulator_thread(security=site.simulator_security())


@pytest.fixture
def alter(monkeypatch):
    """Has a function change the result of one of the server's session services."""

    def alter(method, change):
        proper = getattr(InternalSession, method)

        async def altered(*arguments):
            result = copy.deepcopy(await proper(*arguments))
            change(result)
            return result

        monkeypatch.setattr(InternalSession, method, altered)

    return alter


@pytest.mark.parametrize("nonce", [None, bytes(31)])
@pytest.mark.parametrize(("method", "service"), [("create_session", "Create"), ("activate_session", "Activate")])
async def test_a_short_nonce_ends_a_secured_session_only(site, plc, alter, method, service, nonce):
    alter(method, lambda result: setattr(result, "ServerNonce", nonce))
    sessions = plc.session_count
    activations = plc.activate_session_calls
    with pytest.raises(LinkError, match=f"nonce in {service}Session has {len(nonce or b'')} bytes"):
        await open_and_close(site.source("press", plc))
    assert plc.activate_session_calls - activations == (service == "Activate")
    assert plc.session_count == sessions
    await open_and_close(site.source("press", plc, "none", "none"))


def each(**fields):
    def change(endpoints):
        for endpoint in endpoints:
            for name, value in fields.items():
                setattr(endpoint, name, value)

    return change


def also_https(endpoints):
    endpoints.append(ua.EndpointDescription(EndpointUrl="https://plc.example"))


HARMLESS = {
    "none at all": list.clear,
    "another order": list.reverse,
    "repeats": lambda endpoints: endpoints.extend(list(endpoints)),
    "optional fields left out": each(ServerCertificate=None, Server=ua.ApplicationDescription()),
    "another host": each(EndpointUrl="opc.tcp://plc.example:4840"),
    "another transport": also_https,
}
HARMFUL = {
    "one that discovery did not show": lambda endpoints: endpoints.append(
        ua.EndpointDescription(EndpointUrl="opc.tcp://plc.example:4840", SecurityPolicyUri="urn:#Better")
    ),
    "one that discovery made up": list.pop,
    "other logins": lambda endpoints: endpoints[1].UserIdentityTokens.pop(),
    "other levels": each(SecurityLevel=99),
    "another application": each(Server=ua.ApplicationDescription(ApplicationUri="urn:other")),
}


@pytest.mark.parametrize("change", HARMLESS)
async def test_a_list_of_endpoints_that_differs_as_it_may(site, plc, alter, change):
    alter("create_session", lambda result: HARMLESS[change](result.ServerEndpoints))
    link = await open_and_close(site.source("press", plc, identity="username"))
    assert link.server == site.server.certificate


@pytest.mark.parametrize("change", HARMFUL)
async def test_any_other_difference_keeps_the_password_back(site, plc, alter, change):
    alter("create_session", lambda result: HARMFUL[change](result.ServerEndpoints))
    sessions = plc.session_count
    activations = plc.activate_session_calls
    with pytest.raises(LinkError, match="endpoints from discovery differ"):
        await open_and_close(site.source("press", plc, identity="username"))
    assert (plc.session_count, plc.activate_session_calls) == (sessions, activations)
