"""Writes a configuration as YAML that reads back the same, whatever its text holds."""

import re
from collections.abc import Mapping

import yaml

from opcua2mqtt.config.references import escape

_TAG = "tag:yaml.org,2002:"


class Expanding(str):
    """Text whose ${env:NAME} is meant as a reference. In all other text it is escaped."""


def dump_config(data: Mapping[str, object]) -> str:
    """Takes dicts, lists, booleans and whole numbers. Anything else is written as its text, and None is left out."""
    text: str = yaml.serialize(_node(data), Dumper=yaml.CSafeDumper, allow_unicode=True, width=2**30)
    return text


def _node(value: object, *, one_line: bool = False, key: str = "") -> yaml.Node:
    if isinstance(value, Mapping):
        pairs = [(_node(name), _node(item, key=name)) for name, item in value.items() if item is not None]
        return yaml.MappingNode(f"{_TAG}map", pairs, flow_style=one_line)
    if isinstance(value, list):
        items = [_node(item, one_line=key == "nodes") for item in value]
        return yaml.SequenceNode(f"{_TAG}seq", items, flow_style=False)
    if isinstance(value, int):
        return yaml.ScalarNode(_TAG + type(value).__name__, str(value).lower())
    text = str(value) if isinstance(value, Expanding) else escape(str(value))
    text = re.sub("[\ud800-\udfff]", "\ufffd", text)
    # The emitter adds quotes to plain text that would pass for something else, such as on, null or 0123.
    style = None if re.fullmatch(r"[\w./:-]+", text) else "'" if text.isprintable() else '"'
    return yaml.ScalarNode(f"{_TAG}str", text, style=style)
