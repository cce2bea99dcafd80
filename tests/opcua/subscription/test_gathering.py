from opcua2mqtt.opcua.subscription.gathering import Gathering


def of(count, interval=1.0):
    gathering = Gathering()
    for session in range(count):
        gathering.note(session, interval)
    return gathering


def test_many_slow_sources_may_wait_but_a_quick_one_among_them_may_not():
    gathering = of(100)
    gathering.note(0, 0.1)
    assert [gathering.may_wait(session) for session in (0, 1)] == [False, True]


def test_nothing_waits_once_the_sources_are_few_again():
    gathering = of(100)
    for session in range(10, 100):
        gathering.note(session, None)
    assert not gathering.may_wait(0)


def test_nothing_waits_where_cycles_are_too_rare_to_share_a_beat():
    assert not of(100, interval=60.0).may_wait(0)
