"""Rules for the text that ends up in topics, payload keys and user properties."""

import re
from collections.abc import Container, Iterable
from itertools import count

MAX_NAME = 4096  # the longest string identifier that OPC UA allows
RESERVED = frozenset({"ts_us", "_attributes"})
PLACEHOLDERS = ("host", "source", "group", "subscription", "name")
PLACEHOLDER = re.compile(r"\{([\w-]{1,30})\}")

# Mosquitto closes the connection on a topic of more than 200 levels. A name and a topic may each use half.
_MAX_SLASHES = 99
_MAX_TOPIC_BYTES = 32 * 1024  # half of what MQTT allows, which leaves room for the longest name
# MQTT 5, 1.5.4: a broker may disconnect on control characters, surrogates and non-characters.
_UNSENDABLE = "\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef" + "".join(
    chr(plane << 16 | last) for plane in range(17) for last in (0xFFFE, 0xFFFF)
)
_BAD_IN_MQTT = re.compile(f"[{_UNSENDABLE}]")
_BAD_IN_NAME = re.compile(f"[,={_UNSENDABLE}]")
_BAD_IN_TOPIC_NAME = re.compile(f"[,=+#{_UNSENDABLE}]")
_BAD_IN_TOPIC = re.compile(f"[+#{_UNSENDABLE}]")
_BAD_IN_VAR = re.compile(f"[+#{{}}{_UNSENDABLE}]")
_BAD_IN_LEVEL = re.compile(f"[/+#{{}}{_UNSENDABLE}]")


def safe_name(text: str, *, in_topic: bool) -> str:
    """A name derived from a server's text, with `_` in place of whatever a name may not hold."""
    name = (_BAD_IN_TOPIC_NAME if in_topic else _BAD_IN_NAME).sub("_", text[:MAX_NAME])
    if in_topic and name.startswith("$"):
        name = f"_{name[1:]}"
    if in_topic and name.count("/") > _MAX_SLASHES:
        name = name.replace("/", "_")
    return f"{name}_" if not name or name in RESERVED else name


def unique_name(name: str, taken: Container[str]) -> str:
    """The name itself if it is free, else the first free one of name_2, name_3 and so on."""
    if name not in taken:
        return name
    return next(numbered for number in count(2) if (numbered := f"{name}_{number}") not in taken)


def check_name(name: str, *, topic: str) -> str:
    """A name that the user gave, for a group with this topic."""
    in_topic = "{name}" in topic
    if not name.strip():
        raise ValueError("is empty; give a name or leave the key out")
    if name in RESERVED:
        raise ValueError(f"{name} is a key of the payload itself; choose another name")
    if len(name) > MAX_NAME:
        raise ValueError(f"is longer than {MAX_NAME} characters")
    _refuse(_BAD_IN_NAME, name, "a name")
    if in_topic:
        _refuse(_BAD_IN_TOPIC, name, "a name that goes into the topic")
        _check_levels(name)
        if topic.startswith("{name}") and name.startswith("$"):
            raise ValueError("would begin the topic with '$', which brokers keep for themselves")
    return name


def check_topic_level(text: str) -> str:
    """The id of a source, a group or a client, each of which is one level of a topic."""
    if not text.strip() or len(text) > 200:
        raise ValueError("must have 1 to 200 characters")
    if text.startswith("$"):
        raise ValueError("may not begin with '$', because it goes into topics")
    _refuse(_BAD_IN_LEVEL, text, "an id, which goes into topics,")
    return text


def check_topic(topic: str) -> str:
    """A topic with no placeholders but the built-in ones."""
    check_topic_text(topic)
    check_placeholders(topic, ())
    return topic


def check_topic_text(topic: str) -> None:
    if not topic.strip() or len(topic) > 1024:
        raise ValueError("must have 1 to 1024 characters")
    if topic.startswith("$"):
        raise ValueError("may not begin with '$': brokers keep such topics for themselves")
    _refuse(_BAD_IN_TOPIC, topic, "a topic to publish on")
    _check_levels(topic)


def check_placeholders(topic: str, var_names: Iterable[str]) -> None:
    known = (*PLACEHOLDERS, *var_names)
    unknown = [name for name in PLACEHOLDER.findall(topic) if name not in known]
    if unknown or re.search("[{}]", PLACEHOLDER.sub("", topic)):
        what = f"{{{unknown[0]}}} is no placeholder" if unknown else "has a stray brace"
        listed = ", ".join(f"{{{name}}}" for name in PLACEHOLDERS)
        raise ValueError(f"{what}; the placeholders are {listed} and the keys of the source's vars")
    if topic.count("{name}") > 1:
        raise ValueError("may hold {name} only once")


def check_filled_topic(topic: str) -> None:
    """What only shows once the vars are filled in."""
    if topic.startswith("$"):
        raise ValueError("begins with '$' once it is filled in, and brokers keep such topics for themselves")
    if len(topic.encode()) > _MAX_TOPIC_BYTES:
        raise ValueError(f"is longer than {_MAX_TOPIC_BYTES} bytes once it is filled in")
    _check_levels(topic)


def check_var_name(name: str) -> None:
    if name in PLACEHOLDERS:
        raise ValueError(f"{{{name}}} is a placeholder already; choose another name")
    if not PLACEHOLDER.fullmatch(f"{{{name}}}"):
        raise ValueError("must be a name of 1 to 30 letters, digits, '_' and '-'")


def check_var_value(text: str) -> None:
    """It may span several levels of a topic."""
    if not 1 <= len(text) <= 200:
        raise ValueError("must have 1 to 200 characters")
    _refuse(_BAD_IN_VAR, text, "a var, which goes into topics,")


def check_mqtt_text(text: str) -> str:
    if len(text) > MAX_NAME:
        raise ValueError(f"is longer than {MAX_NAME} characters")
    _refuse(_BAD_IN_MQTT, text, "text that goes to a broker")
    return text


def _check_levels(text: str) -> None:
    if text.count("/") > _MAX_SLASHES:
        raise ValueError(f"has more than {_MAX_SLASHES + 1} topic levels")


def _refuse(bad: re.Pattern[str], text: str, what: str) -> None:
    if found := bad.search(text):
        shown = f"'{found[0]}'" if found[0].isprintable() else f"the control character U+{ord(found[0]):04X}"
        raise ValueError(f"{what} may not hold {shown}; remove or replace it")
