import orjson
from hypothesis import given, settings
from hypothesis import strategies as st

from opcua2mqtt.formats.columns import TagTexts, each_as_json
from opcua2mqtt.model import NodeId, NodeSpec, Tag, TagTable

scalars = st.none() | st.booleans() | st.floats() | st.integers(-9, 9) | st.text(',"a', max_size=3)


@settings(derandomize=True, deadline=None)
@given(st.lists(scalars | st.lists(scalars, max_size=2), max_size=4))
def test_a_column_gives_the_json_of_each_value(values):
    assert list(each_as_json(values)) == [orjson.dumps(value) for value in values]


def test_the_text_of_a_tag_follows_an_edit_of_it():
    texts = TagTexts(lambda tags, handle: tags.tags[handle].address.encode())
    tags = TagTable()
    for number in (1, 2):
        handles = tags.adopt([Tag("missing", None, NodeSpec("missing", NodeId(0, number)))])
        assert texts.of(tags, handles) == [b"i=%d" % number]
