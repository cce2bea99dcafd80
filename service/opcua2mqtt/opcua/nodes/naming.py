"""Names for variables that were found by browsing."""

from collections.abc import Callable, Sequence

from opcua2mqtt.config.names import MAX_NAME, safe_name


def settle_names(
    texts: Sequence[str], taken: set[str], *, in_topic: bool, claim: Callable[[str], bool] = lambda _name: True
) -> list[str]:
    """A safe name for each text that is not in `taken`, to which it is added, and that `claim` grants.

    Texts that are fit as they are go first, so that a name made safe or numbered never displaces one of them.
    """
    room = MAX_NAME - 8  # for a number
    safe = [safe_name(text[:room] if text.strip() else "", in_topic=in_topic) for text in texts]
    names = [""] * len(texts)
    for i in sorted(range(len(texts)), key=lambda i: safe[i] != texts[i]):
        if safe[i] not in taken and claim(safe[i]):
            names[i] = safe[i]
            taken.add(safe[i])
    numbers: dict[str, int] = {}  # so that thousands of equal names do not each count up from 2
    for i, base in enumerate(safe):
        while not names[i]:
            numbers[base] = numbers.get(base, 1) + 1
            if (name := f"{base}_{numbers[base]}") not in taken and claim(name):
                names[i] = name
                taken.add(name)
    return names
