import asyncio
import threading

from opcua2mqtt.simulator import Simulator, SimulatorOptions
from opcua2mqtt.simulator.service_level import set_service_level
from tests.support.ports import free_port
from tests.support.process import COMMAND, Process
from tests.support.waiting import TIMEOUT


class SimulatorProcess(Process):
    """`opcua2mqtt simulate ARGUMENTS`, on a port that it keeps through restarts."""

    def __init__(self, folder, *arguments, port=None, env=None):
        self.port = port or free_port()
        self.endpoint = f"opc.tcp://127.0.0.1:{self.port}"
        super().__init__("simulator", [*COMMAND, "simulate", "--port", self.port, *arguments], env=env, cwd=folder)

    def wait_ready(self):
        self.wait_for_line(self.endpoint)


class SimulatorThread:
    """The simulator in this process, where a test can look inside it. Takes the fields of SimulatorOptions."""

    def __init__(self, **options):
        self.options = SimulatorOptions(**{"port": free_port(), **options})
        self.port = self.options.port
        self.endpoint = f"opc.tcp://127.0.0.1:{self.port}"
        self.simulator = None
        self._thread = None

    def start(self):
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        self.simulator = Simulator(self.options)
        self.call(self.simulator.start())
        return self

    def _serve(self):
        with self._runner:
            self._loop.run_forever()

    def call(self, coroutine):
        """Runs it on the simulator's loop: `plc.call(plc.space.set("Types/Int32", variant(5, "Int32")))`."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(TIMEOUT)

    def set_service_level(self, level, returns_in=None):
        self.call(set_service_level(self.simulator.server, level, returns_in))

    @property
    def space(self):
        return self.simulator.space

    @property
    def counter(self):
        return self.simulator.counter.value

    @property
    def session_count(self):
        return self.simulator.access.session_count

    @property
    def create_session_calls(self):
        return self.simulator.access.create_session_calls

    @property
    def activate_session_calls(self):
        return self.simulator.access.activate_session_calls

    def stop(self):
        if self._thread:
            try:
                self.call(self.simulator.stop())
            finally:
                self._loop.call_soon_threadsafe(self._loop.stop)
                self._thread.join(TIMEOUT)
                self._thread = None

    def restart(self):
        self.stop()
        return self.start()

    close = stop
