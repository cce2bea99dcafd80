"""Names for variables that were found by browsing."""

from collections.abc import Callable, Iterator, Sequence

from opcua2mqtt.config.names import MAX_NAME, safe_name


def settle_names(texts: Sequence[str], taken: set[str], *, in_topic: bool) -> list[str]:
    """A safe name for each text that is not in `taken`, to which it is added."""
    return list(dict(settling(texts, taken, in_topic=in_topic)).values())


def settling(
    texts: Sequence[str], taken: set[str], *, in_topic: bool, claim: Callable[[str], bool] = lambda _name: True
) -> Iterator[tuple[int, str]]:
    """The same in small steps, with only names that `claim` grants. The last name for each place is the one that holds.

    Texts that are fit as they are go first, so that a name made safe or numbered never displaces one of them.
    """

    def take(name: str) -> bool:
        if name in taken or not claim(name):
            return False
        taken.add(name)
        return True

    room = MAX_NAME - 8  # for a number
    unsettled = {}
    for place, text in enumerate(texts):
        name = safe_name(text[:room] if text.strip() else "", in_topic=in_topic)
        if name != text or not take(name):
            unsettled[place] = name
        yield place, name
    for place, name in list(unsettled.items()):
        if name != texts[place] and take(name):
            del unsettled[place]
        yield place, name
    numbers: dict[str, int] = {}  # so that thousands of equal names do not each count up from 2
    for place, base in unsettled.items():
        numbers[base] = numbers.get(base, 1) + 1
        while not take(f"{base}_{numbers[base]}"):
            numbers[base] += 1
        yield place, f"{base}_{numbers[base]}"
