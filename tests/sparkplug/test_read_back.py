"""Which messages count as delivered, with the broker in the test's hand."""

from unittest.mock import Mock, call

import pytest

from opcua2mqtt.config.sparkplug import EdgeNode
from opcua2mqtt.sparkplug import read_back
from opcua2mqtt.sparkplug.on_trust import OnTrust
from opcua2mqtt.sparkplug.sequencer import Outgoing
from opcua2mqtt.status import BrokerStatus


class Broker:
    """Answers every message, and passes on all but those of the `denied` kinds."""

    def __init__(self, denied=(), *, grants=True, reads_back=True):
        self.denied = denied
        self.subscribed = set()
        self.status = BrokerStatus()
        self.on_trust = Mock(OnTrust)
        self._grants = grants
        self._answers = []
        self._written = []
        self._node = EdgeNode("g", "n", None, aliases=False, read_back=reads_back)
        self._read_back = read_back.ReadBack(self._node, self, self._add, self.on_trust, self.status, lambda: None)

    def start_subscription(self, topic, on_answer):
        self._answers.append((topic, on_answer))

    def end_subscription(self, topic):
        self.subscribed.remove(topic)

    def _add(self, packets, done):
        self._written.append((*packets, done))

    def write(self, kind):
        """Returns a list that gets whether it was delivered."""
        device_id = "" if kind == "NBIRTH" else "a"
        outcome = []
        content = str(len(self._written)).encode()
        packet = kind, self._node.topic(kind, device_id), content
        self._read_back.add(Outgoing(kind, device_id, [packet], content), lambda refusal: outcome.append(not refusal))
        assert self._read_back.is_holding == bool(self._answers)
        self.answer_subscriptions()
        self._read_back.review()
        (_, topic, _), done = self._written[-1]
        done(0)
        if topic in self.subscribed and kind not in self.denied:
            self._read_back.hear(topic, content)
        return outcome

    def answer_subscriptions(self):
        while self._answers:
            topic, on_answer = self._answers.pop()
            if self._grants:
                self.subscribed.add(topic)
            on_answer(self._grants)

    def wait(self, monkeypatch):
        later = read_back.time.monotonic() + max(read_back.PATIENCE, read_back.PROOF_LASTS)
        monkeypatch.setattr(read_back.time, "monotonic", lambda: later)
        self._read_back.review()


KINDS = ["NBIRTH", "DBIRTH", "DDATA"]
BIRTH_TOPICS = {"spBv1.0/g/NBIRTH/n", "spBv1.0/g/DBIRTH/n/a"}
DATA_TOPIC = "spBv1.0/g/DDATA/n/a"


@pytest.mark.parametrize(
    ("options", "subscribed"),
    [({}, BIRTH_TOPICS), ({"grants": False}, set()), ({"reads_back": False, "denied": KINDS}, set())],
)
def test_all_is_delivered_and_only_the_subscriptions_to_births_stay(options, subscribed, monkeypatch):
    broker = Broker(**options)
    outcomes = [broker.write(kind) for kind in [*KINDS, "DDATA"]]
    broker.wait(monkeypatch)
    assert (outcomes, broker.subscribed, broker.status.denied) == (4 * [[True]], subscribed, {})


@pytest.mark.parametrize("denied", KINDS)
def test_a_denied_topic_refuses_all_that_depends_on_it(denied, monkeypatch):
    broker = Broker([denied])
    outcomes = [broker.write(kind) for kind in KINDS]
    broker.wait(monkeypatch)
    assert outcomes == [[index < KINDS.index(denied)] for index in range(3)]
    assert [topic.split("/")[2] for topic in broker.status.denied] == [denied]


def test_a_message_that_comes_back_says_nothing_of_an_earlier_one(monkeypatch):
    broker = Broker(["DDATA"])
    outcomes = [broker.write(kind) for kind in KINDS]
    broker.denied = []
    outcomes.append(broker.write("DDATA"))
    broker.wait(monkeypatch)
    assert (outcomes[2:], broker.status.denied) == ([[False], [True]], {})


@pytest.mark.parametrize("is_denied", [False, True])
def test_a_topic_of_data_is_proven_anew_after_a_while(is_denied, monkeypatch):
    broker = Broker()
    for kind in KINDS:
        broker.write(kind)
    broker.denied = ["DDATA"] * is_denied
    assert broker.write("DDATA") == [True]
    broker.wait(monkeypatch)
    broker.answer_subscriptions()
    assert DATA_TOPIC in broker.subscribed
    outcome = broker.write("DDATA")
    broker.wait(monkeypatch)
    assert outcome == [not is_denied]
    assert broker.on_trust.mock_calls == [call.proven("a"), call.denied("a") if is_denied else call.proven("a")]


def test_a_right_that_returns_during_a_proof_does_not_hide_that_it_was_gone(monkeypatch):
    broker = Broker()
    for kind in KINDS:
        broker.write(kind)
    broker.wait(monkeypatch)
    broker.answer_subscriptions()
    broker.denied = ["DDATA"]
    broker.write("DDATA")
    broker.denied = []
    broker.write("DDATA")
    broker.wait(monkeypatch)
    assert broker.on_trust.mock_calls == [call.proven("a"), call.denied("a"), call.proven("a")]


@pytest.mark.parametrize("birth", ["NBIRTH", "DBIRTH"])
def test_every_birth_has_to_come_back(birth, monkeypatch):
    broker = Broker()
    outcomes = [broker.write(kind) for kind in 2 * KINDS]
    broker.denied = [birth]
    outcomes += [broker.write(kind) for kind in KINDS[KINDS.index(birth) :]]
    broker.wait(monkeypatch)
    assert outcomes[:6] == 6 * [[True]]
    assert all(outcome == [False] for outcome in outcomes[6:])
    assert [topic.split("/")[2] for topic in broker.status.denied] == [birth]
