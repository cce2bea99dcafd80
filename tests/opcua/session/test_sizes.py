import asyncio

import pytest

from opcua2mqtt.codes import StatusCodes
from opcua2mqtt.errors import LinkError, ServiceError
from opcua2mqtt.opcua.session.sizes import CallSizes
from tests.opcua.address_space import Space


def test_a_lost_link_is_blamed_on_a_size_that_has_worked_only_the_second_time():
    sizes = CallSizes()
    for _ in range(3):
        sizes.succeeded("Read", 5000)
        sizes.unanswered("Read", 5000, had_worked=sizes.has_worked("Read", 5000))
    assert sizes.size("Read") >= 5000
    sizes.unanswered("Read", 5000, had_worked=sizes.has_worked("Read", 5000))
    assert sizes.size("Read") == 1000


def test_lost_links_do_not_shrink_calls_without_end():
    sizes = CallSizes()
    for _ in range(100):
        sizes.unanswered("Browse", sizes.size("Browse"), had_worked=False)
    assert (sizes.size("Browse"), sizes.shrinks) == (50, 5)


async def test_one_item_that_is_too_large_costs_only_itself():
    async def call(part):
        if 13 in part:
            raise ServiceError(StatusCodes.BadResponseTooLarge, "refused")
        return list(part)

    session = Space().session()
    parts = await session.in_parts("Read", range(100), call, lambda status: [None])
    assert [item for part in parts for item in part] == [None if item == 13 else item for item in range(100)]
    assert session.sizes.size("Read") > 100
    with pytest.raises(ServiceError):
        await session.in_parts("Read", range(100), call)


@pytest.mark.parametrize("beside", [2, 300], ids=["the service level", "another poll"])
async def test_one_lost_link_does_not_divide_a_poll_for_the_read_beside_it(beside):
    async def lost(part):
        await asyncio.sleep(0)
        raise LinkError("lost")

    session = Space().session()
    session.sizes.succeeded("Read", 300)
    reads = [session.in_parts("Read", range(count), lost) for count in (beside, 300)]
    await asyncio.gather(*reads, return_exceptions=True)
    assert session.sizes.size("Read") >= 300
