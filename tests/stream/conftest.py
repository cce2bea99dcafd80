from tests.outbox.conftest import make_box  # noqa: F401
