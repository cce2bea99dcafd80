"""How many sessions and handshakes a PLC has to bear."""

import time

from tests.faults.plant import NODES, Plant

POLL = {"mode": "poll", "interval": "200ms"}
EPHEMERAL = {"ephemeral": True, "cert": None, "key": None}


def test_sessions_do_not_pile_up(rig, site, node):
    server = node.server
    server.ask("closeSessions")
    plant = Plant(rig, site)
    lines = [
        plant.add("resumed", server),
        plant.add("poll", server, config=POLL),
        plant.add("no-window", server, reconnect={"resume_window": 0}),
        plant.add("ephemeral", server, policy="basic256sha256", cert=EPHEMERAL),
    ]
    plant.start().begin()
    for _ in range(2):
        for line in lines:
            line.relay.cut()
        plant.begin()
        assert server.ask("sessionCount") == 4
    assert server.ask("subscriptionCount") == 3

    assert plant.bridge.stop() == 0
    assert (server.ask("sessionCount"), server.ask("subscriptionCount")) == (1, 1)

    del plant.sources["ephemeral"], plant.lines["ephemeral"]  # its key would die with the process
    for _ in range(2):
        plant.restart_edited()
        plant.begin()
        assert server.ask("sessionCount") == 3


def test_a_quiet_source_stays_connected(rig, site, sim, node):
    plant = Plant(rig, site)
    lines = [plant.add(name, plc, nodes=NODES[1:]) for name, plc in (("sim", sim), ("node", node))]
    lines.append(plant.add("poll", node, config=POLL | {"interval": "1h"}, reconnect={"resume_window": "1s"}))
    plant.start()
    for line in lines:
        plant.subscriber.wait_for(line.topic)
    time.sleep(12)  # longer than it takes to notice silence, and than the poll's session would last unused
    assert [line.relay.connections for line in lines] == [1, 1, 1]
    assert [len(line.messages) for line in lines] == [1, 1, 1]
    assert plant.bridge.events("source.disconnected") == []


def test_handshakes_are_spaced_through_restarts(rig, site, sim):
    plant = Plant(rig, site)
    line = plant.add("a", sim, reconnect={"max_handshakes_per_minute": 1})
    other = plant.add("other", sim)
    plant.start().begin()
    for end in (plant.bridge.kill, plant.bridge.stop):
        end()
        plant.bridge.start()
        other.let_change()
        other.catch_up()
    assert line.relay.connections == 1
