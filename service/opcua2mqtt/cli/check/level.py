"""The check of a redundant server's service level."""

from opcua2mqtt.cli.check.findings import Finding
from opcua2mqtt.opcua.redundancy.health import HEALTHY, NO_DATA, Health


def check_level(health: Health) -> Finding:
    """A low level is no failure, since a standby may have one by design."""
    if health.stated_level is None:
        fix = "The bridge takes it for healthy, and leaves it only when it is lost"
    elif health.level <= NO_DATA:
        fix = "The bridge does not change to it until the level rises. Check the redundancy state on the PLC"
    elif health.level < HEALTHY:
        fix = "The bridge reads from it only while no other is higher. On a standby that may be as it should"
    else:
        fix = None
    facts: dict[str, object] = {"service_level": health.stated_level}
    return Finding("service_level", "warning" if fix else "passed", str(health), fix, facts=facts)
