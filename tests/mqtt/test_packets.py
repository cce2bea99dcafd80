from hypothesis import given, settings
from hypothesis import strategies as st

from opcua2mqtt.model import Stored
from opcua2mqtt.mqtt.packets import MAX_PACKET, Terms, packet_sizes, packets_for, whole_packets

messages = st.builds(
    Stored,
    qos=st.integers(0, 2),
    embed=st.sampled_from([False, False, True]),
    topic=st.text(min_size=1, max_size=9),
    payload=st.integers(0, 200).map(lambda size: b'{"a":"%b"}' % (b"x" * size)),
    shared_attributes=st.sampled_from([{"opcua.source": "a"}, {"opcua.source": "ä" * 45}]),
    own_attributes=st.sampled_from([{}, {}, {"opcua.gap": "1-2"}]),
)
runs = st.builds(lambda first, seq: [first._replace(seq=seq + n) for n in range(3)], messages, st.integers(0, 100))
terms = st.builds(Terms, version5=st.booleans(), max_qos=st.integers(0, 2), retain=st.booleans())


@settings(derandomize=True, deadline=None)
@given(st.lists(runs, max_size=3), terms)
def test_messages_that_are_encoded_together_are_as_each_would_be_alone(runs, terms):
    stored = [message for run in runs for message in run]
    alone = [packets_for(message, terms, MAX_PACKET, MAX_PACKET)[0][0] for message in stored]
    assert whole_packets(stored, terms) == alone
    assert packet_sizes(alone) == [packet.size for packet in alone]
