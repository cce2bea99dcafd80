"""The `simulate` command."""

import asyncio
import socket
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from opcua2mqtt.cli.running import duration, run_until_signal
from opcua2mqtt.errors import ConfigError
from opcua2mqtt.model import MAX_NODES
from opcua2mqtt.pki import KeyPair, PkiError, load_certificate, load_key_pair
from opcua2mqtt.simulator import SECURE_POLICIES, Security, Simulator, SimulatorOptions
from opcua2mqtt.simulator.certificate import CERT_FILE, own_key_pair
from opcua2mqtt.simulator.guide import guide

Policy = StrEnum("Policy", ["none", *SECURE_POLICIES, "basic256"])  # type: ignore[misc]
_POLICY_HELP = f"Offer this policy: none, {', '.join(SECURE_POLICIES)}, or the old basic256. May be repeated."


def _period(what: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(parser=duration, metavar="DURATION", help=f"How often {what}.")
    return option


def command(
    host: Annotated[str, typer.Option(help="The address to listen on. 0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 4840,
    counter_period: Annotated[float, _period("Counter rises by one")] = "1s",  # type: ignore[assignment]
    load_tags: Annotated[int, typer.Option(min=0, max=MAX_NODES, help="Add this many tags under Load.")] = 0,
    load_period: Annotated[float, _period("every load tag changes")] = "1s",  # type: ignore[assignment]
    service_level: Annotated[
        int, typer.Option(min=0, max=255, help="Its ServiceLevel: 0 is maintenance, 1 no data, 200 and up healthy.")
    ] = 255,
    history: Annotated[
        float | None, typer.Option(parser=duration, metavar="DURATION", help="Keep every tag's history for this long.")
    ] = None,
    secure: Annotated[bool, typer.Option("--secure", help="Offer the three secure policies, and not none.")] = False,
    policy: Annotated[
        list[Policy] | None, typer.Option(case_sensitive=False, metavar="NAME", help=_POLICY_HELP)
    ] = None,
    pki_dir: Annotated[Path, typer.Option(help="Where the server's certificate is made, once.")] = Path(
        "simulator-pki"
    ),
    hostname: Annotated[
        list[str] | None, typer.Option(help="A further name or address for that certificate. May be repeated.")
    ] = None,
    cert: Annotated[Path | None, typer.Option(help="Use this certificate in place of making one.")] = None,
    key: Annotated[Path | None, typer.Option(help="The private key of --cert.")] = None,
    username: Annotated[str | None, typer.Option(help="Let this user in, with --password.")] = None,
    password: Annotated[str | None, typer.Option(envvar="SIMULATOR_PASSWORD", help="That user's password.")] = None,
    user_cert: Annotated[
        list[Path] | None, typer.Option(help="Let the holder of this user certificate in. May be repeated.")
    ] = None,
    anonymous: Annotated[bool, typer.Option("--anonymous", help="Let anonymous clients in beside the users.")] = False,
    trusted_clients: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Accept only the client certificates in this folder."),
    ] = None,
) -> None:
    """Run a simulated PLC: a small production line on an OPC UA server."""
    policies = list(dict.fromkeys([*map(str, policy or []), *(SECURE_POLICIES if secure else [])])) or ["none"]
    secured = policies != ["none"]
    if (username is None) != (password is None):
        raise ConfigError("--username and --password (or SIMULATOR_PASSWORD) go together.")
    if (cert is None) != (key is None):
        raise ConfigError("--cert and --key go together.")
    if not secured and (cert or hostname or user_cert or trusted_clients):
        raise ConfigError("--cert, --hostname, --user-cert and --trusted-clients need a secure policy: add --secure.")
    if trusted_clients and "none" in policies:
        raise ConfigError("--trusted-clients would keep nobody out beside --policy none. Leave one of them out.")
    try:
        security = Security(
            policies=policies,
            key_pair=_key_pair(cert, key, pki_dir, [host, *(hostname or [])]) if secured else None,
            anonymous=anonymous or (username is None and not user_cert),
            passwords={} if username is None or password is None else {username: password},
            user_certificates=[load_certificate(path) for path in user_cert or []],
            trusted_clients=trusted_clients,
        )
    except PkiError as error:
        raise ConfigError(str(error)) from None
    options = SimulatorOptions(
        host,
        port,
        counter_period=counter_period,
        load_tags=load_tags,
        load_period=load_period,
        service_level=service_level,
        history=history,
        security=security,
    )
    run_until_signal(_serve(options, (cert or pki_dir / CERT_FILE) if secured else None))


def _key_pair(cert: Path | None, key: Path | None, folder: Path, hosts: list[str]) -> KeyPair:
    if cert and key:
        return load_key_pair(cert, key)
    named = [host for host in hosts if host not in ("0.0.0.0", "::")]
    return own_key_pair(folder, ["localhost", "127.0.0.1", "::1", socket.gethostname(), *named])


async def _serve(options: SimulatorOptions, certificate: Path | None) -> None:
    async with Simulator(options) as simulator:
        print(guide(simulator, certificate), flush=True)
        await asyncio.Event().wait()
