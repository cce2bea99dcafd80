"""Usage: python -m benchmarks.prepared PORT WORK_AS_JSON. Commands come on stdin, and it ends when stdin does."""

import asyncio
import itertools
import json
import sys
from collections import deque

from benchmarks.prepared.connection import Connection
from benchmarks.prepared.responses import data_values
from benchmarks.work import Work


class Plant:
    """What all connections share, and the commands that servers.py lists."""

    def __init__(self, port, work):
        self.url = f"opc.tcp://127.0.0.1:{port}"
        self.work = work
        self.names = work.names()
        self.steps = data_values(work)
        self.subscriptions = set()
        self.subscription_ids = itertools.count(1)
        self.sent = deque(maxlen=1_000_000)  # (time, values) of each response
        self.flowing, self.owed = False, 0

    def obey(self, command, cycles=0):
        match command:
            case "reset":
                self.flowing, self.owed = False, 0
                self.sent.clear()
            case "flow" | "hold":
                self.flowing = command == "flow"
            case "burst":
                for subscription in self.subscriptions:
                    subscription.add_cycles(cycles)
            case "owed":
                return self.owed
            case "items":
                return sum(subscription.item_count for subscription in self.subscriptions)
            case "sent":
                return list(self.sent)
        return None


def reply(request_id, result):
    print(f"@reply {request_id} {json.dumps({'result': result})}", flush=True)


async def main(port, work):
    plant = Plant(port, work)
    await asyncio.start_server(lambda *streams: Connection(plant, *streams).serve(), "127.0.0.1", port, backlog=1024)
    reply(0, None)
    while line := await asyncio.to_thread(sys.stdin.readline):
        request = json.loads(line)
        reply(request.pop("id"), plant.obey(**request))


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), Work(**json.loads(sys.argv[2]))))
