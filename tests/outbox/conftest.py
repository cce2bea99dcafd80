import pytest

from tests.outbox.box import Box


@pytest.fixture
def make_box(tmp_path):
    boxes = []

    def make(sources=None, **config):
        boxes.append(Box(tmp_path, sources, **config))
        return boxes[-1]

    yield make
    for box in boxes:
        box.outbox.close()
