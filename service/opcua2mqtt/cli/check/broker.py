"""The check of the broker: a login, and nothing published."""

import aiomqtt

from opcua2mqtt.app.state import client_id_for
from opcua2mqtt.cli.check.findings import Finding, failed, passed
from opcua2mqtt.config import Config
from opcua2mqtt.mqtt.connection import Connection, describe
from opcua2mqtt.pki import PkiError

# By a word of the reason. The first that fits is taken.
_FIXES = {
    "authori": "Check mqtt.username and mqtt.password, and that the broker allows this user",
    "password": "Check mqtt.username and mqtt.password",
    "protocol version": "The broker may lack MQTT 5; set mqtt.protocol to 3.1.1",
    "identifier": "The broker restricts client ids, and this check adds -check-... to ours; allow that, or ignore this",
}
_OTHER_FIX = "Check mqtt.url's scheme, host and port, that the broker is running, and that no firewall is in between"


async def check_broker(config: Config) -> list[Finding]:
    mqtt = config.mqtt
    place = f"{mqtt.host} port {mqtt.port}"
    try:
        async with Connection(mqtt, client_id_for(config, "check")) as connection:
            most = connection.terms.max_qos
    except (aiomqtt.MqttError, PkiError) as error:
        reason = describe(error)
        fix = next((fix for word, fix in _FIXES.items() if word in reason.lower()), _OTHER_FIX)
        return [failed("broker", f"{place}: {reason}", fix)]
    login = f"as {mqtt.username}" if mqtt.username else "without a user name"
    detail = f"{place}, MQTT {mqtt.protocol}{' over TLS' if mqtt.secure else ''}, logged in {login}"
    if any(source.publish.qos > most for source in config.sources):
        fix = f"Messages go out with QoS {most}. Allow more on the broker, or set publish.qos to {most}"
        return [Finding("broker", "warning", f"{detail}; it takes no QoS above {most}", fix)]
    return [passed("broker", detail)]
