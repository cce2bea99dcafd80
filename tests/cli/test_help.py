from tests.support.process import run_command


def test_a_flag_is_shown_without_a_value():
    lines = [line.split() for line in run_command("simulate", "--help").stdout.splitlines()]
    assert ["--secure", "Offer"] in [line[:2] for line in lines]
    assert ["--load-period", "DURATION"] in [line[:2] for line in lines]
