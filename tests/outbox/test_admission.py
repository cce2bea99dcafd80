from hypothesis import given, settings
from hypothesis import strategies as st

from opcua2mqtt.outbox.admission import Claim, Holder, Remedy, has_spare_room, remedies

seeded = settings(derandomize=True, deadline=None, max_examples=300)
shares = st.integers(1, 64).map(lambda parts: parts / 64)
claims = st.builds(Claim, share=shares)
holders = st.lists(st.tuples(shares, st.booleans()), max_size=5).map(
    lambda pairs: [Holder(queue, *pair) for queue, pair in enumerate(pairs)]
)
PLAIN = Claim(0.05, "live", *[False] * 8)._replace(holds_any=True)


def listed(claim, others=(), *, drop_oldest=False):
    return list(remedies(claim, others, drop_oldest=drop_oldest))


def test_a_stream_alone_waits_and_then_follows_on_full():
    assert listed(PLAIN._replace(patient=True)) == [(Remedy.WAIT, None)]
    assert listed(PLAIN) == [(Remedy.DROP_NEW, None)]
    assert listed(PLAIN, drop_oldest=True) == [(Remedy.DROP_STORED, None), (Remedy.DROP_NEW, None)]


def test_a_large_stream_that_still_moves_gets_a_moment_and_a_small_stalled_one_does_not_pay_for_it():
    others = [Holder(1, 0.7, stalled=False), Holder(2, 0.25, stalled=True)]
    claim = PLAIN._replace(patient=True)
    assert listed(claim, others) == [(Remedy.WAIT, None)]
    assert listed(claim._replace(has_waited=True), others) == [(Remedy.TAKE_FROM_OTHER, 1), (Remedy.WAIT, None)]


@seeded
@given(claims, holders, st.booleans())
def test_only_the_last_remedy_is_sure_to_apply_unless_it_drops_what_is_denied(claim, others, drop_oldest):
    *earlier, (last, _) = listed(claim, others, drop_oldest=drop_oldest)
    assert not last.evicts
    assert all(remedy.evicts or remedy is Remedy.DROP_NEW_DENIED for remedy, _ in earlier)


@seeded
@given(claims, holders, st.booleans())
def test_only_streams_above_an_equal_share_lose_to_another_and_the_largest_first(claim, others, drop_oldest):
    total = claim.share + sum(other.share for other in others)
    found = listed(claim, others, drop_oldest=drop_oldest)
    for kind in (Remedy.TAKE_FROM_OTHER, Remedy.TAKE_IN_FLIGHT):
        victims = [others[queue].share for remedy, queue in found if remedy is kind]
        assert victims == sorted(victims, reverse=True)
        assert all(share > claim.share and share * (len(others) + 1) > total for share in victims)


@seeded
@given(claims, holders, st.booleans())
def test_a_stream_loses_its_own_only_after_its_wait_and_after_the_largest_was_asked(claim, others, drop_oldest):
    found = listed(claim, others, drop_oldest=drop_oldest)
    if found[-1][0] is Remedy.DROP_NEW:
        assert not claim.patient
        largest = max(others, key=lambda other: other.share, default=None)
        if largest and largest.share > claim.share:
            assert found[0] == (Remedy.TAKE_FROM_OTHER, largest.queue)


@seeded
@given(claims, holders, st.booleans())
def test_a_keyframe_costs_its_own_stream_nothing_and_a_poll_not_its_oldest(claim, others, drop_oldest):
    def own(origin):
        found = listed(claim._replace(origin=origin), others, drop_oldest=drop_oldest)
        return {remedy for remedy, queue in found if queue is None}

    assert own("keyframe") <= {Remedy.STORE_PART, Remedy.WAIT, Remedy.POSTPONE_KEYFRAME}
    assert Remedy.DROP_STORED not in own("poll")


def test_room_is_spare_in_a_half_empty_outbox_or_well_below_an_equal_share():
    assert has_spare_room(0.4, [], in_use=0.45)
    assert not has_spare_room(0.4, [], in_use=0.9)
    assert not has_spare_room(0.4, [0.5], in_use=1)
    assert has_spare_room(0.2, [0.7], in_use=1)
