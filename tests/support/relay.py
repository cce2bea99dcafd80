"""A TCP relay on loopback, for putting faults between the bridge and a server."""

import asyncio
import threading

from tests.support.ports import free_port
from tests.support.waiting import TIMEOUT


class Relay:
    """Listens on `port` and passes bytes to and from `target_port`.

    `delay` is the time that bytes take in each direction, and may be set at any moment. With `record`,
    `to_server` and `to_client` hold every byte that was sent. `connections` counts those accepted.
    `bandwidth` is in bytes a second, for each direction of each connection. Like a proxy, the relay takes bytes faster
    than it passes them on.
    """

    def __init__(self, target_port, *, delay=0.0, record=False, bandwidth=None):
        self.target_port = target_port
        self.port = free_port()
        self.endpoint = f"opc.tcp://127.0.0.1:{self.port}"
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.delay = delay
        self.record = record
        self.bandwidth = bandwidth
        self.to_server, self.to_client = bytearray(), bytearray()
        self.connections = 0
        self._silenced = frozenset()
        self._links = set()
        self._listener = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def start(self):
        self._thread.start()
        self.restore()
        return self

    @property
    def open_connections(self):
        return len(self._links)

    def cut(self):
        """Drops the open connections. New ones are still accepted."""
        self._call(self._cut())

    def refuse(self):
        """Drops the open connections, and refuses new ones until `restore`."""
        self._call(self._refuse())

    def silence(self, directions=("to_server", "to_client")):
        """Swallows bytes, and the end of a connection too, on open and new connections until `restore`."""
        self._silenced = frozenset(directions)

    def restore(self):
        """Back to normal. A connection that lost bytes is dropped, as TCP never delivers a stream with a hole."""
        self._call(self._restore())

    def close(self):
        if self._thread.is_alive():
            self.refuse()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join(TIMEOUT)
        self._loop.close()

    def _call(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(TIMEOUT)

    async def _cut(self, only_damaged=False):
        tasks = [link.task for link in self._links if link.damaged or not only_damaged]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _refuse(self):
        if self._listener:
            self._listener.close()
            self._listener = None
        await asyncio.sleep(0.01)  # lets a connection that was just accepted become a link
        await self._cut()

    async def _restore(self):
        self._silenced = frozenset()
        await self._cut(only_damaged=True)
        self._listener = self._listener or await asyncio.start_server(self._accept, "127.0.0.1", self.port)

    def _accept(self, reader, writer):
        self.connections += 1
        link = _Link(writer)
        link.task = asyncio.create_task(self._serve(link, reader, writer))
        self._links.add(link)
        link.task.add_done_callback(lambda _: (link.abort(), self._links.discard(link)))

    async def _serve(self, link, client_reader, client_writer):
        try:
            server_reader, server_writer = await asyncio.open_connection("127.0.0.1", self.target_port)
        except OSError:
            return
        link.writers.append(server_writer)
        async with asyncio.TaskGroup() as tasks:
            for direction, reader, writer in (
                ("to_server", client_reader, server_writer),
                ("to_client", server_reader, client_writer),
            ):
                under_way = asyncio.Queue(1024)
                tasks.create_task(self._read(reader, direction, under_way))
                tasks.create_task(self._write(link, writer, direction, under_way))

    async def _read(self, reader, direction, under_way):
        data = None
        while data != b"":
            try:
                data = await reader.read(1024 if self.bandwidth else 65536)
            except OSError:
                data = b""
            if self.record:
                getattr(self, direction).extend(data)
            await under_way.put((self._loop.time() + self.delay, data))

    async def _write(self, link, writer, direction, under_way):
        data = None
        has_hole = False  # `restore` takes a moment to drop the link, in which nothing more may pass
        while data != b"":
            due, data = await under_way.get()
            await asyncio.sleep(due - self._loop.time())
            if self.bandwidth:
                await asyncio.sleep(len(data) / self.bandwidth)
            if has_hole or direction in self._silenced:
                has_hole = True
                link.damaged = True
            elif not data:
                writer.close()
            elif not writer.is_closing():
                writer.write(data)
                try:
                    await writer.drain()
                except OSError:
                    writer.close()
        if direction in self._silenced:
            await asyncio.Event().wait()  # the other side must not learn of the end before `restore`


class _Link:
    def __init__(self, client_writer):
        self.writers = [client_writer]
        self.task = None
        self.damaged = False

    def abort(self):
        for writer in self.writers:
            writer.transport.abort()
