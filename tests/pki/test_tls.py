import ssl

import pytest

from opcua2mqtt.pki import broker_tls_context, describe_tls_failure
from tests.pki.factory import authority, certificate, write


@pytest.mark.parametrize(
    ("details", "advice"),
    [
        ({"issuer": None}, "Set brokers.cloud.tls.ca"),
        ({"hosts": ["other.example"]}, "a host in brokers.cloud.url"),
        ({"days": (-9, -1)}, "clock"),
        (None, "this port speaks TLS"),
    ],
)
def test_a_failed_handshake_says_what_to_do(tmp_path, configure, details, advice):
    root = authority()
    mqtt = {"url": "mqtts://broker.example", "tls": {"ca": str(write(tmp_path / "ca.pem", root.pem))}}
    to_client, to_broker = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = broker_tls_context(configure(mqtt=mqtt).mqtt).wrap_bio(to_client, to_broker, False, "broker.example")
    with pytest.raises(ssl.SSLWantReadError):
        client.do_handshake()
    if details is None:
        to_client.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
    else:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        made = certificate(**{"issuer": root, "hosts": ["broker.example"]} | details)
        context.load_cert_chain(*made.save(tmp_path, "broker", "pem"))
        with pytest.raises(ssl.SSLWantReadError):
            context.wrap_bio(to_broker, to_client, server_side=True).do_handshake()
    with pytest.raises(ssl.SSLError) as caught:
        client.do_handshake()
    assert advice in describe_tls_failure(caught.value, "brokers.cloud")


@pytest.mark.parametrize("alpn", ["x-amzn-mqtt-ca", None])
def test_the_alpn_name_is_offered(tmp_path, configure, alpn):
    root = authority()
    tls = {"ca": str(write(tmp_path / "ca.pem", root.pem)), "alpn": alpn}
    ours = broker_tls_context(configure(mqtt={"url": "mqtts://broker.example", "tls": tls}).mqtt)
    theirs = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    theirs.load_cert_chain(*certificate(issuer=root, hosts=["broker.example"]).save(tmp_path, "broker", "pem"))
    theirs.set_alpn_protocols(["h2", "x-amzn-mqtt-ca"])
    to_client = ssl.MemoryBIO()
    to_broker = ssl.MemoryBIO()
    client = ours.wrap_bio(to_client, to_broker, False, "broker.example")
    for side in (client, theirs.wrap_bio(to_broker, to_client, server_side=True)):
        with pytest.raises(ssl.SSLWantReadError):
            side.do_handshake()
    client.do_handshake()
    assert client.selected_alpn_protocol() == alpn
