"""Which error each refusal by a server becomes, since that decides whether it is tried again."""

import pytest

from opcua2mqtt.errors import AuthFailed, PasswordRefused, Refused
from tests.opcua.session.opening import open_and_close
from tests.pki.factory import certificate
from tests.pki.site import Site

STRANGER = {"cert": "stranger.der", "key": "stranger.key.pem"}


@pytest.fixture(scope="module")
def site(module_rig):
    site = Site(module_rig.new_folder("site"))
    certificate("stranger", uri="urn:test:stranger").save(site.pki, "stranger")
    return site


@pytest.fixture(scope="module")
def plc(module_rig, site):
    return module_rig.simulator_thread(security=site.simulator_security(anonymous=False))


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"identity": "username", "auth": {"password": "wrong"}}, PasswordRefused, "auth.password"),
        ({"identity": "username", "cert": STRANGER}, Refused, "refused our certificate"),
        ({"identity": "certificate", "auth": STRANGER}, Refused, "the user certificate"),
        ({"identity": "anonymous"}, Refused, "takes no anonymous login"),
        ({"identity": "username", "cert": {"server_name": "other"}}, AuthFailed, "another host"),
    ],
)
async def test_the_kind_of_each_refusal(site, plc, changes, error, words):
    with pytest.raises(AuthFailed, match=words) as caught:
        await open_and_close(site.source("press", plc, **changes))
    assert caught.type is error
