import orjson

from opcua2mqtt.formats.split import Piece, split


def under(limit):
    return lambda piece: len(piece.payload) + len(orjson.dumps(piece.attributes)) <= limit


def test_pieces_fit_and_together_hold_everything():
    values = {f"tag{i}": i for i in range(100)} | {"tag7": None}
    attributes = {"opcua.seq": "3", "opcua.bad_status": "tag7=Bad", "opcua.overflow": "tag1,tag99"}
    pieces, too_large = split(Piece(orjson.dumps(values | {"ts_us": 5}), attributes), under(300))
    assert not too_large
    assert all(map(under(300), pieces))
    assert [piece.attributes["opcua.part"] for piece in pieces] == [
        f"{i + 1}/{len(pieces)}" for i in range(len(pieces))
    ]
    joined = {}
    for payload, attributes in pieces:
        body = orjson.loads(payload)
        assert (body.pop("ts_us"), attributes["opcua.seq"]) == (5, "3")
        assert ("tag7" in body) == (attributes.get("opcua.bad_status") == "tag7=Bad")
        assert attributes.get("opcua.overflow") == next((name for name in ("tag1", "tag99") if name in body), None)
        joined |= body
    assert joined == values


def test_a_value_too_large_alone_is_named_and_its_neighbours_go():
    pieces, too_large = split(Piece(orjson.dumps({"a": 1, "blob": "x" * 999, "b": 2, "ts_us": 5}), {}), under(200))
    assert too_large == ["blob"]
    assert pieces == [Piece(b'{"a":1,"blob":null,"b":2,"ts_us":5}', {"opcua.unsupported": "blob=TooLarge"})]


def test_a_record_too_large_loses_only_its_value():
    pieces, too_large = split(Piece(orjson.dumps({"node_id": "i=1", "value": "x" * 999}), {}), under(200), "blob")
    assert too_large == ["blob"]
    assert pieces == [Piece(b'{"node_id":"i=1","value":null}', {"opcua.unsupported": "blob=TooLarge"})]


def test_when_nothing_fits_all_is_named():
    assert split(Piece(b'{"a":1,"b":2,"ts_us":5}', {}), under(5)) == ([], ["a", "b"])
