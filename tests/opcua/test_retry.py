import pytest

from opcua2mqtt.config import ReconnectConfig
from opcua2mqtt.errors import AuthFailed, LinkError, PasswordRefused, Refused
from opcua2mqtt.opcua.retry import Attempts, Retry


def known():
    retry = Retry(ReconnectConfig(), Attempts())
    retry.accepted("plc")
    return retry


def waits(retry, failure, count, peer="plc", streamed=0):
    return [retry.after(failure, peer, streamed) for _ in range(count)]


@pytest.mark.parametrize("failure", [Refused(), PasswordRefused(), AuthFailed()])
def test_a_refusal_is_final_at_first_contact(failure):
    assert waits(Retry(ReconnectConfig(), Attempts()), failure, 1) == [None]
    assert waits(known(), failure, 1, peer="another user") == [None]


def test_a_certificate_that_we_do_not_trust_is_always_final():
    assert waits(known(), AuthFailed(), 1) == [None]


def test_a_server_that_has_had_a_session_with_us_is_asked_ever_more_seldom():
    assert waits(known(), Refused(), 7) == [10, 20, 40, 80, 160, 300, 300]


def test_a_password_gets_two_more_tries_also_across_restarts():
    retry = known()
    assert waits(retry, PasswordRefused(), 1) == [30]
    restarted = Retry(ReconnectConfig(), Attempts.load(retry.attempts.dump()))
    assert waits(restarted, PasswordRefused(), 3) == [600, None, None]
    restarted.accepted("plc")
    assert waits(restarted, PasswordRefused(), 1) == [30]


def test_a_server_that_fails_soon_after_each_login_is_backed_off_from():
    retry = known()
    for _ in range(6):
        retry.accepted("plc")
        (wait,) = waits(retry, LinkError(), 1, streamed=1)
    assert wait >= 15
    assert waits(retry, LinkError(), 1, streamed=10)[0] <= 1
