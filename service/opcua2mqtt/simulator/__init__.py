"""A simulated PLC on asyncua's server, for the demo, for trying things out and for the tests."""

from opcua2mqtt.simulator.options import SECURE_POLICIES, Security, SimulatorOptions
from opcua2mqtt.simulator.server import Simulator
from opcua2mqtt.simulator.space import NAMESPACE_URI

__all__ = ["NAMESPACE_URI", "SECURE_POLICIES", "Security", "Simulator", "SimulatorOptions"]
