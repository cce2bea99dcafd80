"""The check of a broker: a login with a will, as `run` makes it, and nothing published.

The will is never on a topic of the bridge, since a check that is cut off would have it fire. It is also empty, so that
it would leave nothing retained.
"""

import aiomqtt

from opcua2mqtt.app.client_id import client_id_for, full_client_id
from opcua2mqtt.cli.check.findings import Finding, failed, passed
from opcua2mqtt.config import DEFAULT_BROKER, Config, MqttConfig
from opcua2mqtt.config.brokers import broker_key
from opcua2mqtt.mqtt.failures import describe
from opcua2mqtt.mqtt.login import WILL_EFFECTS, Login
from opcua2mqtt.mqtt.packets import Terms
from opcua2mqtt.pki import PkiError

# By a word of the reason. The first that fits is taken.
_FIXES = {
    "authori": "Check {key}.username and {key}.password, and that the broker allows this user",
    "password": "Check {key}.username and {key}.password",
    "protocol version": "The broker may lack MQTT 5; set {key}.protocol to 3.1.1",
    "identifier": "The broker restricts client ids, and this check adds -check-... to ours; allow that, or ignore this",
}
_OTHER_FIX = "Check {key}.url's scheme, host and port, that the broker is running, and that no firewall is in between"


async def check_broker(config: Config, name: str) -> list[Finding]:
    findings = await _check(config, name)
    return findings if name == DEFAULT_BROKER else [finding._replace(name=name) for finding in findings]


async def _check(config: Config, name: str) -> list[Finding]:
    mqtt = config.all_brokers[name]
    key = broker_key(name)
    place = f"{mqtt.host} port {mqtt.port}"
    client_id = client_id_for(config, mqtt, "check")
    bridge_prefix = mqtt.status_prefix_for(_bridge_id(client_id, config, name))
    try:
        login, terms = await _log_in(mqtt, key, client_id, bridge_prefix)
    except (aiomqtt.MqttError, PkiError) as error:
        reason = describe(error, key)
        fix = next((fix for word, fix in _FIXES.items() if word in reason.lower()), _OTHER_FIX)
        return [failed("broker", f"{place}: {reason}", fix.format(key=key))]

    user = f"as {mqtt.username}" if mqtt.username else "without a user name"
    detail = f"{place}, MQTT {mqtt.protocol}{' over TLS' if mqtt.secure else ''}, logged in {user}"
    findings = [passed("broker", detail)]
    most = terms.max_qos
    streams = [stream for source in config.sources for group in source.groups for stream in group.streams]
    if any(stream.broker == name and stream.qos > most for stream in streams):
        fix = f"Messages go out with QoS {most}. Allow more on the broker, or set publish.qos to {most}"
        findings = [Finding("broker", "warning", f"{detail}; it takes no QoS above {most}", fix)]
    if not terms.retain and any(stream.broker == name and stream.owns_topics for stream in streams):
        detail = "the broker retains no messages, so a subscriber that comes late gets no current state"
        fix = "Allow retained messages on the broker, or repeat all values with subscribe.keyframe_interval"
        findings.append(Finding("retain", "warning", detail, fix))
    if login.will_refusal:
        detail = f"a retained will is refused ({login.will_refusal}); readings flow, but {WILL_EFFECTS[login.will]}"
        fix = f"Allow retained messages on {mqtt.status_prefix}/#, or set {key}.status_prefix elsewhere or to off"
        findings.append(Finding("will", "warning", detail, fix))
    return findings


def _bridge_id(check_id: str, config: Config, name: str) -> str:
    return full_client_id(config, name, check_id.rpartition("-check-")[0])


async def _log_in(mqtt: MqttConfig, key: str, client_id: str, bridge_prefix: str | None) -> tuple[Login, Terms]:
    """The login with the best will. Access rules name the bridge's prefix or follow the client id; we try both."""
    topics = [bridge_prefix and f"{bridge_prefix}/check"]
    if (own_prefix := mqtt.status_prefix_for(client_id)) != bridge_prefix:
        topics.append(f"{own_prefix}/status")
    logins = []
    for topic in topics:
        login = Login(mqtt, key, client_id, topic, b"")
        async with login.connect() as connection:
            logins.append(login)
        if not login.will_refusal:
            return login, connection.terms
    return min(logins, key=lambda each: each.will == "none"), connection.terms
