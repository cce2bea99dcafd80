"""The topic that a template of outputs.mqtt gives a metric."""

import re

from opcua2mqtt.importers.references import join, like
from opcua2mqtt.importers.table import Table
from opcua2mqtt.importers.telegraf.metrics import Metric, renamed
from opcua2mqtt.importers.topics import literal_topic

# Of Go's templates, the actions that just insert something. Any other stays, and its braces have the topic refused.
_ACTION = re.compile(r'\{\{\s*\.(?:(Name|PluginName|Hostname|TopicPrefix)|Tag\s*["`]([^"`]{1,200})["`])\s*\}\}')


def read_template(output: Table) -> str:
    if output.has("topic_prefix") and not output.has("topic"):
        return "{{ .TopicPrefix }}/{{ .Hostname }}/{{ .Name }}"
    return output.text("topic") or ""


def topic_of(metric: Metric, template: str, output: Table) -> str:
    """Raises ValueError if the template needs more than the file tells, or gives no valid topic."""
    parts = []
    end = 0
    for action in _ACTION.finditer(template):
        parts += [like(template, template[end : action.start()]), _inserted(action, metric, output) or ""]
        end = action.end()
    filled = join([*parts, like(template, template[end:])])
    # As in Telegraf, an empty level goes unless it is the first, and the metric's name stands in for an empty topic.
    topic = like(filled, re.sub("/+", "/", filled).removesuffix("/"))
    return literal_topic(topic or renamed(metric.name, output))


def _inserted(action: re.Match[str], metric: Metric, output: Table) -> str | None:
    if action[2]:
        return metric.tag(action[2])
    if action[1] == "Hostname":
        return metric.tag("host")
    if action[1] == "TopicPrefix":
        return output.text("topic_prefix")
    return renamed(metric.name, output)
