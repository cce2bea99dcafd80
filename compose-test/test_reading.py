def test_subscribe(subscriber):
    first, second, *_ = subscriber.wait_for("opcua/plc/changes", 2)
    assert first.payload.keys() == {"Counter", "ts_us"}
    assert second.payload["Counter"] == first.payload["Counter"] + 1
    assert first.content_type == "application/json"
    assert first.properties["opcua.endpoint"] == "opc.tcp://plc:4840"
    assert first.properties["opcua.source"] == "changes"
    assert first.properties["opcua.subscription_id"].isdigit()
    assert second.properties["opcua.stream"] == first.properties["opcua.stream"]
    assert int(second.properties["opcua.seq"]) == int(first.properties["opcua.seq"]) + 1


def test_poll(subscriber):
    message, *_ = subscriber.wait_for("opcua/plc/polls")
    assert isinstance(message.payload["Counter"], int)
    assert message.payload["missing"] is None
    assert message.properties["opcua.source"] == "polls"
    assert message.properties["opcua.bad_status"] == "missing=BadNodeIdUnknown"
    assert "opcua.subscription_id" not in message.properties


def test_a_secured_source_with_mounted_secrets(stack, subscriber, start):
    start("secured-plc", "secured")
    message, *_ = subscriber.wait_for("opcua/secured-plc/secured")
    assert isinstance(message.payload["Counter"], int)
    log = stack.log("secured")
    assert "source.streaming" in log
    assert stack.password not in log
