import asyncio

import pytest

from opcua2mqtt.model import Batch, BrowsePath, NodeId, TagInfo
from opcua2mqtt.status import Status
from opcua2mqtt.web.tag_rows import LONG_TEXT, SHORT_VALUE
from opcua2mqtt.web.tag_search import PAGE_SIZE, Search, find_tags
from opcua2mqtt.web.tag_slices import SLICE
from tests.web.site import (
    BAD_SENSOR_FAILURE,
    UNCERTAIN_LAST_USABLE_VALUE,
    add_group,
    add_source,
    add_tag,
    add_unfound_tag,
)


async def column(status, key, **search):
    return [row[key] for row in (await find_tags(status, Search(**search)))["rows"]]


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (2**64 - 1, "18446744073709551615"),
        (69.8, "69.8"),
        (None, "null"),
        ("Größe", '"Größe"'),
        ({"x": [1, True], "y": {}}, '{"x": [1, true], "y": {}}'),
        ("x" * 10**6, '"' + "x" * (SHORT_VALUE - 1) + "…"),
        ([[7] * 1000] * 1000, "[[" + "7, " * 19 + "7…"),
        ([1.2345678901234566e-7] * 9, "[" + ", ".join(["1.2345678901234566e-7"] * 3) + "…"),
    ],
    ids=["uint64", "float", "null", "text", "structure", "long text", "huge matrix", "no number is cut"],
)
async def test_a_value_is_exact_and_short(value, shown):
    status = Status()
    add_source(status, "press", {"tag": value})
    assert await column(status, "value") == [shown]


async def test_qualities_and_the_filter_on_them():
    status = Status()
    source = add_source(
        status,
        "press",
        dict.fromkeys(["good", "overflowed", "bad", "uncertain", "nan", "refused", "removed"], 1),
        {"overflowed": 0x480, "bad": BAD_SENSOR_FAILURE, "uncertain": UNCERTAIN_LAST_USABLE_VALUE},
        {"nan": "Double"},
    )
    source.groups[""].refused["refused"] = "BadNodeIdUnknown"
    source.groups[""].tags.retired.add(source.groups[""].tags.names.index("removed"))
    add_tag(source.groups[""], "new")
    problems = ["BadSensorFailure", "UncertainLastUsableValue", "Unsupported: Double", "BadNodeIdUnknown"]
    assert await column(status, "quality") == ["Good", "Good", *problems, "No value yet"]
    assert await column(status, "level") == ["good", "good", "bad", "uncertain", "uncertain", "bad", "none"]
    assert await column(status, "value") == [*"11111", None, None]
    assert await column(status, "quality", problems_only=True) == problems


async def test_the_tags_of_a_group_that_is_not_read_are_stale_and_are_problems():
    status = Status()
    add_source(status, "press", {"temp": 1})
    add_source(status, "oven", {"temp": 1}).enter("connecting", "link lost")
    add_group(status.sources["press"], "slow", {"temp": 1}).streaming = False
    add_source(status, "mill", {"temp": 1}).state = "dropping"
    assert await column(status, "stale") == [False, True, True, False]
    assert await column(status, "source", problems_only=True) == ["press", "oven"]


async def test_search_by_words_node_id_and_source():
    status = Status()
    add_source(status, "press", {"Press/Temp": 1, "Press/Force": 2})
    add_source(status, "oven", {"Oven/Temp": 3})
    assert await column(status, "name", text="TEMP") == ["Press/Temp", "Oven/Temp"]
    assert await column(status, "name", text=" temp press ") == ["Press/Temp"]
    assert await column(status, "name", text="ns=2;s=Press/F") == ["Press/Force"]
    assert await column(status, "name", text="temp", source="oven") == ["Oven/Temp"]
    assert await column(status, "name", text=".*") == []


async def test_search_by_address_with_the_best_match_first():
    status = Status()
    source = add_source(status, "press", {})
    group = source.groups[""]
    add_tag(group, "limit", NodeId(2, "Press/TempLimit"))
    add_tag(group, "other", NodeId(3, "Press/Temp"), NodeId("urn:other", "Press/Temp"))
    add_tag(group, "t", NodeId(2, "Press/Temp"), NodeId("urn:plant", "Press/Temp"))
    add_tag(group, "level", NodeId(2, 17), BrowsePath(("Objects", "Tank", "Fill")))
    add_unfound_tag(group, "lost", "/Objects/Tank/Flow")
    add_group(source, "slow", {"Press/Temp": 1})
    assert await column(status, "name", text="press/temp") == ["Press/Temp", "other", "t", "limit"]
    assert await column(status, "name", text="nsu=urn:plant;s=Press/Temp") == ["t", "Press/Temp", "limit"]
    assert await column(status, "name", text="nsu=urn:plant;") == ["t"]
    assert await column(status, "name", text="/Objects/Tank") == ["level", "lost"]
    assert await column(status, "name", text="i=17") == ["level"]
    assert await column(status, "name", text="slow/press") == ["Press/Temp"]
    assert await column(status, "name", source="press", group="slow") == ["Press/Temp"]


async def test_only_a_grouped_stream_sends_null_for_an_uncertain_value():
    status = Status()
    statuses = {"uncertain": UNCERTAIN_LAST_USABLE_VALUE, "bad": BAD_SENSOR_FAILURE}
    source = add_source(status, "press", {"good": 1, "uncertain": 2, "bad": None}, statuses)
    assert await column(status, "sent_as_null") == [False, True, False]
    source.groups[""].streams[0].format = "record"
    assert await column(status, "sent_as_null") == [False, False, False]


async def test_an_opened_row_is_whole_but_bounded():
    status = Status()
    name = "Line/" * 100 + "Temp"
    group = add_source(status, "press", {name: 0, "text": "x" * 10**6, "closed": 1}).groups[""]
    group.tags.describe({0: TagInfo(unit="°C")})
    group.tags.remember(Batch([0], [[7] * 100], [1], [0], received_us=1_791_628_800_123_456))
    assert (await column(status, "name"))[0].endswith("Line/Temp")
    keys = await column(status, "key")
    array, text, closed = await column(status, "details", opened=frozenset(keys[:2]))
    assert array == {
        "name": name,
        "address": f"ns=2;s={name}",
        "configured_address": None,
        "unit": "°C",
        "value": str([7] * 100),
        "source_time": "1601-01-01 00:00:00.000 UTC",
        "server_time": "not given",
        "received_time": "2026-10-10 10:40:00.123 UTC",
    }
    assert len(text["value"]) == LONG_TEXT + 1
    assert closed is None


async def test_pages_run_on_through_slices_and_sources():
    status = Status()
    names = [f"tag{n}" for n in range(SLICE + 100)]
    add_source(status, "press", dict.fromkeys(names[: SLICE + 30]))
    add_source(status, "oven", dict.fromkeys(names[SLICE + 30 :]))
    for offset in (0, SLICE - 10, SLICE + 90, 10**6):
        assert await column(status, "name", offset=offset) == names[offset : offset + PAGE_SIZE]
    assert (await find_tags(status, Search()))["total"] == len(names)


async def test_a_large_search_lets_other_tasks_run():
    status = Status()
    add_source(status, "press", {f"tag{n}": n for n in range(20 * SLICE)})
    search = asyncio.create_task(column(status, "value", text="tag19999"))
    turns = 0
    while not search.done():
        turns += 1
        await asyncio.sleep(0)
    assert search.result() == ["19999"]
    assert turns >= 20


@pytest.mark.parametrize(
    "query", ["offset=-1", "offset=x", "offset=" + "9" * 10, "q=" + "x" * 1001, "open=a+b+c+d+e+f"]
)
def test_a_bad_query_is_refused(site, query):
    assert site.get(f"/api/tags?{query}").status == 400
