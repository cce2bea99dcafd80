import contextlib
import itertools

from tests.support.bridge import Bridge
from tests.support.broker import Broker
from tests.support.node_server import NodeServer, require_node
from tests.support.process import COMMAND, Process
from tests.support.relay import Relay
from tests.support.simulator import SimulatorProcess, SimulatorThread
from tests.support.subscriber import Subscriber


class Rig:
    """Starts parts, each in a folder of its own, and closes them all when the `with` block ends."""

    active = []  # noqa: RUF012 - shared on purpose, so that a failed test can show every process's output

    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        self._stack = contextlib.ExitStack()
        self._numbers = itertools.count(1)

    def __enter__(self):
        Rig.active.append(self)
        return self

    def __exit__(self, *_):
        Rig.active.remove(self)
        self._stack.close()

    def add(self, part, start=True):
        """Takes charge of anything that has `start` and `close`."""
        self._stack.callback(part.close)
        if isinstance(part, Process):
            self.processes.append(part)
        return part.start() if start else part

    def new_folder(self, name):
        folder = self.folder / f"{name}{next(self._numbers)}"
        folder.mkdir()
        return folder

    def broker(self, *, start=True, **options):
        return self.add(Broker(self.new_folder("broker"), **options), start)

    def simulator(self, *arguments, start=True, **options):
        return self.add(SimulatorProcess(self.new_folder("simulator"), *arguments, **options), start)

    def simulator_thread(self, *, start=True, **options):
        return self.add(SimulatorThread(**options), start)

    def node_server(self, *, start=True, **options):
        require_node()
        return self.add(NodeServer(self.new_folder("node"), **options), start)

    def bridge(self, config, *arguments, start=True, folder=None, env=None):
        return self.add(Bridge(folder or self.new_folder("bridge"), config, *arguments, env=env), start)

    def command(self, *arguments, env=None):
        """Any `opcua2mqtt` command, left running."""
        return self.add(Process(arguments[0], [*COMMAND, *arguments], env=env, cwd=self.folder))

    def subscriber(self, broker, topic="#", **options):
        return self.add(Subscriber(broker.port, topic, **options))

    def relay(self, target, **options):
        return self.add(Relay(target.port, **options))
