"""Text that holds ${env:NAME} references. Only its type, Expanding, tells it from text that just looks so.

Every method of str returns a plain str, so such text is changed only with these functions.
"""

import re
from collections.abc import Iterable
from itertools import groupby

from opcua2mqtt.config.references import escape
from opcua2mqtt.config.yaml_writer import Expanding

REFERENCE = re.compile(r"(?<!\$)\$\{env:(\w+)\}")


def reference(variable: str) -> Expanding:
    return Expanding(f"${{env:{variable}}}")


def join(parts: Iterable[str], separator: str = "") -> str:
    texts = [text for part in parts for text in (separator, part)][1:]
    if not any(isinstance(text, Expanding) for text in texts):
        return "".join(texts)
    # Plain parts are escaped together, since two of them could add up to a reference.
    runs = groupby(texts, lambda text: isinstance(text, Expanding))
    return Expanding("".join("".join(run) if expanding else escape("".join(run)) for expanding, run in runs))


def like(original: str, edited: str) -> str:
    """The edited text, in which the references of the original still count."""
    return Expanding(edited) if isinstance(original, Expanding) and REFERENCE.search(edited) else edited
