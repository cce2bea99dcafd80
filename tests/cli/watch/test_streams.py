"""Several groups, streams and brokers. The messages are sent by the test, so no bridge runs."""

import re

from tests.support.ports import free_port
from tests.support.process import run_command

GROUPED = '{"temp": 1, "ts_us": 1}'
RECORD = '{"node_id": "i=1", "value": 1, "status_good": true, "status_code": 0}'


def configure(folder, url, cloud_url):
    path = folder / "bridge.yaml"
    path.write_text(f"""
mqtt: {{url: '{url}'}}
brokers: {{cloud: {{url: '{cloud_url}'}}}}
sources:
  - id: press
    config: {{endpoint: 'opc.tcp://127.0.0.1:{free_port()}', security_policy: none, security_mode: none}}
    publish: {{topic: p}}
    groups:
      - id: fast
        nodes: [i=1]
        publish: [{{topic: p}}, {{format: record, topic: 'r/{{name}}'}}, {{format: record, topic: 'r/x/{{name}}'}}]
      - {{id: slow, nodes: [i=1]}}
      - {{id: both, nodes: [i=1], publish: [{{topic: p}}, {{topic: p, broker: cloud}}]}}
""")
    return path


def send(sender, topic, group, stream, seq):
    attributes = {"source": "press", "group": group, "stream": stream, "seq": str(seq)}
    pairs = [(f"opcua.{name}", value) for name, value in attributes.items()]
    sender.publish(topic, GROUPED if topic == "p" else RECORD, pairs)


def test_each_stream_on_each_broker_has_its_own_numbering(rig, broker, tmp_path):
    cloud = rig.broker()
    near = rig.subscriber(broker, "unused")
    far = rig.subscriber(cloud, "unused")
    watch = rig.command("watch", configure(tmp_path, broker.url, cloud.url))
    watch.wait_for_line("broker mqtt WATCHING")
    watch.wait_for_line("broker cloud WATCHING")
    for seq in (1, 2):
        send(near, "p", "fast", "a", seq)
        send(near, "r/1", "fast", "b", seq + 10)
        send(near, "r/x/1", "fast", "c", seq + 20)
        send(near, "p", "slow", "d", seq * 2)
        send(far, "p", "both", "e", seq + 30)
    watch.wait_for_line("press/slow #4")
    watch.wait_for_line("press/both (cloud) #32")
    assert watch.stop() == 0
    assert re.findall(r"(\S+) (?!WATCHING)([A-Z]+): ", "\n".join(watch.stdout)) == [("press/slow", "HOLE")]
    assert [line.partition(" messages")[0] for line in watch.stdout[-6:]] == [
        "press/fast (grouped): 2",
        "press/fast (record, r/{name}): 2",
        "press/fast (record, r/x/{name}): 2",
        "press/slow: 2",
        "press/both (mqtt): 0",
        "press/both (cloud): 2",
    ]


def test_a_broker_that_is_away_does_not_end_the_watching_of_the_others(rig, broker, tmp_path):
    watch = rig.command("watch", configure(tmp_path, broker.url, f"mqtt://127.0.0.1:{free_port()}"))
    watch.wait_for_line("broker cloud LOST")
    watch.wait_for_line("broker mqtt WATCHING")
    send(rig.subscriber(broker, "unused"), "p", "slow", "d", 1)
    watch.wait_for_line("press/slow #1")
    assert watch.stop() == 0


def test_one_broker_can_be_chosen(broker, tmp_path):
    absent = f"mqtt://127.0.0.1:{free_port()}"
    path = configure(tmp_path, broker.url, absent)
    result = run_command("watch", path, "--broker", "cloud")
    assert result.returncode == 1 and result.stderr.startswith(f"Cannot watch {absent}: ")
    result = run_command("watch", path, "--broker", "clod")
    assert result.returncode == 2 and "choose from mqtt, cloud" in result.stderr


def test_advice_names_the_keys_of_the_broker_that_failed(broker, tmp_path):
    path = configure(tmp_path, f"mqtt://127.0.0.1:{free_port()}", broker.url.replace("mqtt://", "mqtts://"))
    result = run_command("watch", path, "--broker", "cloud")
    assert result.returncode == 1 and "brokers.cloud." in result.stderr
