"""The JSON Schema of the file, for editors. It knows each key; only `validate` knows the rules across keys."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from opcua2mqtt.config.document import LENIENT_PREFIX, Document
from opcua2mqtt.config.fields import DURATION_SCHEMA, TEXT_SCHEMA, choice_schema, text_like, whole_schema
from opcua2mqtt.config.node_ids import IDENTIFIER_TYPES
from opcua2mqtt.config.nodes import FORMS, SETTINGS
from opcua2mqtt.config.publish import MAX_STREAMS_OF_GROUP
from opcua2mqtt.config.reading import QUEUE_SIZE_SCHEMA
from opcua2mqtt.config.values import format_duration

_NODE_ID = text_like(r"(ns=[0-9]+;|nsu=[^;]+;)?(i=[0-9]+|[sgb]=[\s\S]+)")
_PATH = text_like(r"/[\s\S]+")
_GLOBS = {"type": ["array", "string"], "items": TEXT_SCHEMA}
_NODE_KEYS: dict[str, tuple[dict[str, Any], str]] = {
    "node_id": (_NODE_ID, "Such as ns=2;s=Temp, ns=2;i=7 or nsu=<uri>;s=Temp."),
    "namespace_index": (whole_schema(0, 0xFFFF), "The namespace's index on the server. By default 0."),
    "identifier": (TEXT_SCHEMA, "The identifier within its namespace."),
    "identifier_type": (choice_schema(*IDENTIFIER_TYPES), "The kind of identifier. An opaque one is base64."),
    "path": (_PATH, "One variable by its browse names, such as /Objects/Press/Temp."),
    "browse": (_PATH, "Every variable below this path."),
    "include": (_GLOBS, "Keep only the variables whose name matches one of these globs."),
    "exclude": (_GLOBS, "Leave out the variables whose name matches one of these globs."),
    "file": ({"type": "string"}, "A CSV sheet with a Node ID column."),
    "encoding": (TEXT_SCHEMA, "The sheet's code page, if it is not Unicode. By default cp1252."),
    "name": (TEXT_SCHEMA, "The node's name in messages. By default its identifier, or its path's last part."),
    "unit": (TEXT_SCHEMA, "In place of the unit that the server gives, with format: tag, state or sparkplug."),
    "sampling_interval": (DURATION_SCHEMA, "In place of subscribe.sampling_interval."),
    "queue_size": (QUEUE_SIZE_SCHEMA, "In place of subscribe.queue_size."),
    "deadband": (
        text_like(r"[0-9.eE+-]+ ?%?", {"type": "number", "minimum": 0}),
        "The least change that is reported: 0.5, or 2% of the node's EURange.",
    ),
}


class _Generator(GenerateJsonSchema):
    """Leaves out the titles, which would only repeat the keys."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    schema = Document.model_json_schema(schema_generator=_Generator)
    blocks = {name: block for name, block in schema["$defs"].items() if not name.startswith(LENIENT_PREFIX)}
    source = schema["properties"]["sources"]["items"]
    for block in (schema, source, *blocks.values()):
        for field in block["properties"].values():
            _show_default_as_typed(field)
    blocks["BufferConfig"]["properties"]["max_size"]["default"] = "1GiB"
    blocks["SubscribeConfig"]["properties"]["queue_size"]["default"] = "auto"
    for key in ("trust_server_certs", "trust_ca_certs"):
        blocks["CertConfig"]["properties"][key]["type"] = ["array", "string"]
    forms = [_NODE_ID | {"description": _NODE_KEYS["node_id"][1]}, *map(_node_form, FORMS)]
    for name in ("ConfigEntry", "GroupEntry"):
        blocks[name]["properties"]["nodes"]["items"] = {"$ref": "#/$defs/Node"}
    blocks["GroupEntry"]["properties"]["nodes"]["minItems"] = 1
    of_events = {"required": ["mode"], "properties": {"mode": choice_schema("events")}}
    blocks["GroupEntry"]["anyOf"] = [{"required": ["nodes"]}, of_events]
    for block in (source, blocks["GroupEntry"]):
        _allow_one_or_several(block["properties"]["publish"])
    schema["properties"]["brokers"]["additionalProperties"]["required"] = ["url"]
    schema["patternProperties"] = {"^x-": {"description": "Ignored. It can hold YAML anchors."}}
    _add_defaults(schema, source, blocks)
    schema["$defs"] = blocks | {"Node": {"anyOf": forms}}
    return {"$schema": _Generator.schema_dialect, **schema, "title": "opcua2mqtt"}


def _allow_one_or_several(publish: dict[str, Any]) -> None:
    entry = publish.pop("items")
    del publish["type"]
    publish["anyOf"] = [entry, {"type": "array", "items": entry, "minItems": 1, "maxItems": MAX_STREAMS_OF_GROUP}]


def _add_defaults(schema: dict[str, Any], source: dict[str, Any], blocks: dict[str, Any]) -> None:
    """`defaults` has the keys of a source. Where it is given, it may hold any of those that a source requires."""
    schema["properties"]["defaults"] = {
        "description": schema["properties"]["defaults"]["description"],
        "type": "object",
        "properties": {key: field for key, field in source["properties"].items() if key != "id"},
        "additionalProperties": False,
    }
    whole_cert = {"required": blocks["CertConfig"].pop("required")}
    whole_config = {"required": blocks["ConfigEntry"].pop("required"), "properties": {"cert": whole_cert}}
    whole_source = {
        "required": source["required"],
        "properties": {"config": whole_config},
        "anyOf": [{"required": ["groups"]}, {"properties": {"config": {"required": ["nodes"]}}}],
    }
    source["required"] = ["id"]
    schema["if"] = {"required": ["defaults"]}
    schema["else"] = {"properties": {"sources": {"items": whole_source}}}


def _show_default_as_typed(field: dict[str, Any]) -> None:
    default = field.get("default")
    if isinstance(default, float):
        field["default"] = format_duration(default)
    elif default is None or isinstance(default, dict | list):
        field.pop("default", None)


def _node_form(form: str) -> dict[str, Any]:
    keys = (form, *FORMS[form], *SETTINGS)
    return {
        "type": "object",
        "properties": {key: _NODE_KEYS[key][0] | {"description": _NODE_KEYS[key][1]} for key in keys},
        "required": [form, "identifier_type"] if form == "identifier" else [form],
        "additionalProperties": False,
    }
