CELLS = [f"cell-{number}" for number in range(1, 13)]


def test_three_replicas_read_twelve_sources_each_exactly_once(subscriber, start):
    start("shard-0", "shard-1", "shard-2")
    readers = set()
    for cell in CELLS:
        subscriber.wait_for(
            f"opcua2mqtt/+/sources/{cell}", where=lambda message: message.payload["state"] == "streaming"
        )
        readers.add(subscriber.on(f"opcua2mqtt/+/sources/{cell}")[0].topic.split("/")[1])
    assert len(readers) == 3

    for cell in CELLS:
        messages = subscriber.wait_for(f"cells/{cell}", 20)
        counts = [message.payload["Counter"] for message in messages]
        assert counts == list(range(counts[0], counts[0] + len(counts)))
        assert len({message.properties["opcua.stream"] for message in messages}) == 1
        assert len({message.topic for message in subscriber.on(f"opcua2mqtt/+/sources/{cell}")}) == 1
