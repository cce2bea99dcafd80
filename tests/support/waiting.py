import time

# Generous, because a passing test never waits this long and CI machines are busy.
TIMEOUT = 45


def wait_until(condition, what="the condition", timeout=TIMEOUT):
    """Returns the first true result of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s in vain for {what}")
        time.sleep(0.03)
    return result
