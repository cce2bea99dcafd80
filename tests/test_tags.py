from tests.payload.batches import make_batch, make_source, make_table


def test_a_keyframe_holds_each_tags_last_value_and_status():
    table = make_table(make_source())
    table.remember(make_batch(("a", 1, 1), ("b", 2, 1), ("b", 3, 2), statuses={0: 0x8000_0000, 1: 0x8000_0000}))
    table.remember(make_batch(("a", 4, 3), ("d", None, 3), statuses={1: 0x4000_0000}, unsupported={1: "Float"}))
    keyframe = table.keyframe(7)
    assert (keyframe.handles, keyframe.values, keyframe.keyframe) == ([0, 1, 3], [4, 3, None], True)
    assert (keyframe.statuses, keyframe.unsupported) == ({2: 0x4000_0000}, {2: "Float"})


def test_a_handle_never_passes_to_another_tag():
    table = make_table(make_source())
    a, b, c, _ = table.tags
    table.remember(make_batch(("a", 1, 1), ("b", 2, 1)))
    assert table.adopt([c, a, b._replace(node_id=c.node_id)]) == [2, 0, 4]
    assert (len(table), table.names[1], table.keyframe(7).handles) == (3, "b", [0])
    assert table.adopt([b]) == [1]
    assert not table.keyframe(7)  # what it held before it left is no longer current
