"""The choice of server, on a clock that the test moves."""

import math
from itertools import pairwise

import pytest

from opcua2mqtt.config import SourceConfig
from opcua2mqtt.errors import AuthFailed, LinkError, PasswordRefused, Refused
from opcua2mqtt.model import Instant
from opcua2mqtt.opcua.redundancy.choice import ServerChoice
from opcua2mqtt.opcua.redundancy.health import Health
from opcua2mqtt.opcua.redundancy.server import Server
from opcua2mqtt.opcua.retry import Attempts, Retry
from opcua2mqtt.opcua.session.sizes import CallSizes

DOWN = LinkError("down")


class Plant:
    """Drives a choice as a source does. Each server answers with a level, a Health or an error."""

    def __init__(self, in_use=None, **answers):
        self.answers = answers
        self.now = 0.0
        self.contacts = []  # (name, time)
        self.servers = {}
        for name in answers:
            config = SourceConfig(endpoint=f"opc.tcp://{name}:1", security_policy="none", security_mode="none")
            self.servers[name] = Server(config, Retry(config.reconnect, Attempts()), CallSizes(), peer=name)
        self.choice = ServerChoice(list(self.servers.values()), self.servers.get(in_use), self._clock)

    def _clock(self):
        return Instant(round(self.now * 1e6), round(self.now * 1e6))

    @property
    def in_use(self):
        return self.choice.in_use.config.host

    @property
    def contacted(self):
        return "".join(name for name, _ in self.contacts)

    def times(self, name):
        return [time for each, time in self.contacts if each == name]

    def _note_answer(self, server):
        answer = self.answers[server.config.host]
        answer = answer(self.now) if callable(answer) else answer
        if isinstance(answer, Exception):
            self.choice.note_failure(server, answer)
            return False
        self.choice.note_health(server, answer if isinstance(answer, Health) else Health(answer))
        return True

    def _contact(self, server):
        self.now += self.choice.wait_for(server)
        self.choice.note_attempt(server)
        self.contacts.append((server.config.host, self.now))
        return self._note_answer(server)

    def connect(self, resumed="", until=math.inf):
        """The name of the server that is accepted. None if the source ends, or `until` comes first."""
        while (server := self.choice.next_server()) and self.now < until:
            if self._contact(server) and self.choice.accepts(server, resumed=server.config.host == resumed):
                self.choice.begin_reading(server)
                return self.in_use
        return None

    def lose(self, streamed=60):
        self.now += streamed
        self.choice.note_failure(self.choice.in_use, DOWN, streamed)
        self.contacts.clear()

    def read_for(self, seconds):
        choice = self.choice
        end = self.now + seconds
        while self.now < end:
            self.now += 1
            self._note_answer(choice.in_use)
            if choice.in_use.level == 0:
                choice.leave()
                self.connect()
            elif choice.is_search_due():
                choice.begin_search()
                while standby := choice.next_standby():
                    self._contact(standby)
                if better := choice.better_server():
                    choice.leave(better)
                    self.connect()
        return self.in_use


def reading_a(**answers):
    plant = Plant(**dict.fromkeys(["a", *answers], 255))
    assert plant.connect() == "a"
    plant.answers |= answers
    return plant


@pytest.mark.parametrize(
    ("answers", "contacted"),
    [
        ((200, 255, 255), "a"),
        ((None, 255, 255), "a"),
        ((199, 200, 255), "ab"),
        ((DOWN, 0, 255), "abc"),
        ((100, 150, 120), "abcb"),
        ((100, 100, 1), "abca"),
        ((1, 0, 2), "abc"),
        ((Refused(), 50, DOWN), "abcb"),
    ],
)
def test_it_takes_the_first_healthy_server_or_else_the_highest(answers, contacted):
    plant = Plant(**dict(zip("abc", answers, strict=True)))
    assert plant.connect() == contacted[-1]
    assert plant.contacted == contacted


def test_servers_without_data_are_asked_ever_more_seldom_and_never_read():
    plant = Plant(a=1, b=DOWN)
    assert plant.connect(until=600) is None
    assert 20 <= len(plant.times("a")) <= 45
    plant.answers["a"] = 2
    assert plant.connect() == "a"


def test_after_a_restart_the_server_in_use_goes_first():
    assert Plant(in_use="b", a=255, b=200).connect() == "b"
    assert Plant(in_use="b", a=255, b=100).connect() == "a"
    assert Plant(in_use="b", a=255, b=100).connect(resumed="b") == "b"
    assert Plant(in_use="b", a=255, b=0).connect(resumed="b") == "a"


def test_a_lost_server_gets_one_more_try_and_is_not_gone_back_to():
    plant = reading_a(b=255)
    plant.lose()
    assert plant.connect() == "a"
    plant.answers["a"] = DOWN
    plant.lose()
    assert plant.connect() == "b"
    assert plant.choice.reason == "opc.tcp://a:1 was left: down"
    plant.answers["a"] = 255
    assert plant.read_for(1000) == "b"
    assert plant.contacted == "ab"


def test_a_server_that_fails_soon_after_each_login_is_left():
    plant = reading_a(b=255)
    plant.lose(streamed=1)
    assert plant.connect() == "a"
    plant.lose(streamed=1)
    assert plant.connect() == "b"


@pytest.mark.parametrize(
    ("own", "other", "chosen"),
    [(200, 255, "a"), (199, 200, "b"), (100, 101, "b"), (100, 100, "a"), (1, 2, "b"), (1, 1, "a"), (1, DOWN, "a")],
)
def test_a_low_level_is_left_only_for_a_higher_one(own, other, chosen):
    assert reading_a(a=own, b=other).read_for(60) == chosen


def test_a_move_that_fails_leads_back():
    plant = reading_a(a=100, b=lambda now: DOWN if len(plant.times("b")) > 1 else 255)
    assert plant.read_for(4) == "a"
    assert plant.contacted == "abba"
    assert plant.choice.changes == 0


def test_a_brief_dip_costs_the_standby_nothing():
    plant = reading_a(a=lambda now: 100 if now % 3 else 255, b=255)
    assert plant.read_for(600) == "a"
    assert plant.contacted == "a"


@pytest.mark.parametrize(("low", "high"), [(100, 255), (150, 151)])
def test_levels_that_keep_trading_places_do_not_make_it_flap(low, high):
    plant = reading_a(a=lambda now: low if now % 40 < 20 else high, b=lambda now: high if now % 40 < 20 else low)
    plant.read_for(3600)  # they trade places 180 times
    assert 1 <= plant.choice.changes <= (30 if high == 255 else 56)


def test_each_server_keeps_to_the_handshake_limit():
    plant = reading_a(a=lambda now: 100 + now % 7, b=lambda now: 100 + now % 5, c=DOWN)
    plant.read_for(600)
    for name in "abc":
        times = plant.times(name)
        assert min(later - earlier for earlier, later in pairwise(times)) > 4.999


@pytest.mark.parametrize(("returns_in", "rest"), [(None, 300), (40, 41), (7200, 7201), (1e9, 86_400)])
def test_a_server_in_maintenance_is_left_at_once_and_alone_even_with_no_other(returns_in, rest):
    plant = reading_a(a=lambda now: Health(0, returns_in) if now < 2 else 255, b=DOWN)
    assert plant.read_for(1) == "a"
    assert rest <= round(plant.times("a")[1] - 1, 3) < rest + 30


def test_a_link_that_ends_just_after_the_announcement_does_not_shorten_maintenance():
    plant = reading_a(b=255)
    plant.choice.note_health(plant.servers["a"], Health(0))
    plant.choice.leave()
    plant.lose(streamed=0)
    assert plant.choice.rest_of(plant.servers["a"]) == 300


def test_the_source_ends_only_when_every_server_has_refused_it():
    assert Plant(a=Refused(), b=255).connect() == "b"
    plant = Plant(a=AuthFailed(), b=DOWN)
    assert plant.connect(until=1000) is None
    assert plant.choice.next_server()
    assert len(plant.times("a")) == 4
    plant.answers["b"] = Refused()
    assert plant.connect() is None
    assert plant.choice.next_server() is None


def test_a_refused_password_is_not_tried_again_until_that_is_asked_for():
    plant = Plant(a=PasswordRefused(), b=100)
    assert plant.connect() == "b"
    plant.answers["a"] = 255
    assert plant.read_for(3600) == "b"
    assert plant.contacted == "ab"
    plant.choice.forgive()
    assert plant.read_for(15) == "a"


def test_a_server_that_refused_long_ago_is_asked_again_before_the_source_ends():
    plant = Plant(a=Refused(), b=255)
    assert plant.connect() == "b"
    plant.answers = {"a": 255, "b": AuthFailed()}
    plant.lose(streamed=3600)
    assert plant.connect() == "a"
