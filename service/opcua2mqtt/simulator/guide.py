"""What a newcomer needs to know of a running simulator."""

from pathlib import Path

from opcua2mqtt.pki.certificates import fingerprint, host_names
from opcua2mqtt.simulator.line import EXAMPLES
from opcua2mqtt.simulator.server import Simulator


def guide(simulator: Simulator, certificate_file: Path | None) -> str:
    options = simulator.options
    security = simulator.options.security
    logins = [
        *(["anonymous"] if security.anonymous else []),
        *(f"user {name}" for name in security.passwords),
        *(["user certificate"] if security.user_certificates else []),
    ]
    facts = {"Policies": ", ".join(security.policies), "Logins": ", ".join(logins)}
    if pair := security.key_pair:
        facts["Certificate"] = f"{certificate_file}, for {', '.join(host_names(pair.certificate))}"
        facts["Fingerprint"] = fingerprint(pair.certificate)
        facts["Clients"] = f"those in {security.trusted_clients}" if security.trusted_clients else "any certificate"
    nodes = EXAMPLES | {"ns=2;s=Counter": "rises by one", "ns=2;s=Types/Int64": "Types has a constant of every type"}
    nodes["i=2253"] = "the Server object, with events and an alarm"
    if options.load_tags:
        nodes["ns=2;s=Load/0"] = f"up to Load/{options.load_tags - 1}"
    return "\n".join(
        [
            f"Simulator listening on {simulator.endpoint}",
            *(f"  {name:<12} {fact}" for name, fact in facts.items()),
            "",
            "Some of its nodes:",
            *(f"  {node_id:<44} {note}" for node_id, note in nodes.items()),
            "",
            "`opcua2mqtt browse` shows them all. Ctrl-C stops the simulator.",
        ]
    )
