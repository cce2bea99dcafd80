import asyncio

import pytest

from opcua2mqtt.status import Status
from opcua2mqtt.web.reports import MAX_TEXT
from opcua2mqtt.web.tag_search import PAGE_SIZE, SLICE, Search, find_tags
from tests.web.site import BAD_SENSOR_FAILURE, UNCERTAIN_LAST_USABLE_VALUE, add_source, add_tag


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
        ("x" * 10**6, '"' + "x" * (MAX_TEXT - 1) + "…"),
        ([[7] * 1000] * 1000, ("[[" + "7, " * MAX_TEXT)[:MAX_TEXT] + "…"),
    ],
    ids=["uint64", "float", "null", "text", "structure", "long text", "huge matrix"],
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
    source.refused["refused"] = "BadNodeIdUnknown"
    source.tags.retired.add(source.tags.names.index("removed"))
    add_tag(source, "new")
    problems = ["BadSensorFailure", "UncertainLastUsableValue", "Unsupported: Double", "BadNodeIdUnknown"]
    assert await column(status, "quality") == ["Good", "Good", *problems, "No value yet"]
    assert await column(status, "level") == ["good", "good", "bad", "uncertain", "uncertain", "bad", "none"]
    assert await column(status, "value") == [*"11111", None, None]
    assert await column(status, "quality", problems_only=True) == problems


async def test_only_the_source_whose_link_is_down_is_stale():
    status = Status()
    add_source(status, "press", {"temp": 1})
    add_source(status, "oven", {"temp": 1}).enter("connecting", "link lost")
    assert await column(status, "stale") == [False, True]


async def test_search_by_words_node_id_and_source():
    status = Status()
    add_source(status, "press", {"Press/Temp": 1, "Press/Force": 2})
    add_source(status, "oven", {"Oven/Temp": 3})
    assert await column(status, "name", text="TEMP") == ["Press/Temp", "Oven/Temp"]
    assert await column(status, "name", text=" temp press ") == ["Press/Temp"]
    assert await column(status, "name", text="ns=2;s=Press/F") == ["Press/Force"]
    assert await column(status, "name", text="temp", source="oven") == ["Oven/Temp"]
    assert await column(status, "name", text=".*") == []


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


@pytest.mark.parametrize("query", ["offset=-1", "offset=x", "offset=" + "9" * 10, "q=" + "x" * (MAX_TEXT + 1)])
def test_a_bad_query_is_refused(site, query):
    assert site.get(f"/api/tags?{query}").status == 400
