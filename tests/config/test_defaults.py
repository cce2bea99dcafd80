import pytest

from opcua2mqtt.config import sheets
from tests.config.helpers import load, problem, problems

OPEN = "security_policy: none, security_mode: none"


def fleet(*own, config="nodes: [i=1]", more=""):
    """One source for each of `own`, from line 5 on. The default `config` is on line 2, and `more` on line 3."""
    lines = []
    for number, keys in enumerate(own or ("", "", "")):
        keys = keys if "config: {" in keys else f"config: {{}}, {keys}"
        keys = keys.replace("config: {", f"config: {{endpoint: 'opc.tcp://plc{number}:4840', ")
        lines.append(f"  - {{id: s{number}, {keys}}}\n")
    return f"defaults:\n  config: {{{OPEN}, {config}}}\n  {more}\nsources:\n{''.join(lines)}"


def test_mappings_merge_and_lists_are_replaced(tmp_path):
    text = fleet(
        "",
        "config: {subscribe: {queue_size: 70}, nodes: [i=2]}, publish: {qos: 0}",
        "publish: [{format: record}]",
        config="nodes: [i=1], subscribe: {queue_size: 50, publishing_interval: 2s}",
        more="publish: {topic: 'p/{host}'}",
    )
    groups = [source.groups[0] for source in load(tmp_path, text).sources]
    assert [(each.subscribe.queue_size, each.subscribe.publishing_interval) for each in groups[:2]] == [
        (50, 2),
        (70, 2),
    ]
    assert [[node.name for node in each.nodes] for each in groups] == [["1"], ["2"], ["1"]]
    assert [(stream.topic, stream.qos) for each in groups for stream in each.streams] == [
        ("p/plc0", 1),
        ("p/plc1", 0),
        ("opcua/plc2/s2/{name}", 1),
    ]


def test_an_empty_list_turns_down_the_default_nodes_or_groups(tmp_path):
    text = fleet("", "groups: []", "config: {nodes: []}", more="groups: [{id: g, nodes: [i=2]}]")
    assert [[group.id for group in source.groups] for source in load(tmp_path, text).sources] == [
        ["", "g"],
        [""],
        ["g"],
    ]


def test_a_source_goes_without_the_defaults_that_it_has_no_use_for(tmp_path):
    text = fleet(
        "config: {security_policy: basic256sha256, security_mode: sign}",
        "config: {mode: poll, interval: 1s, auth: {kind: anonymous}}",
        "config: {nodes: []}, groups: [{id: g, nodes: [i=1]}]",
        config="nodes: [i=1], subscribe: {queue_size: 50}, cert: {pki_dir: pki, ephemeral: true}, "
        "auth: {kind: username, username: u, password: p}",
    )
    secured, polled, grouped = load(tmp_path, text).sources
    assert (secured.config.cert.ephemeral, secured.config.auth.username) == (True, "u")
    assert (polled.config.cert, polled.config.auth.password, polled.groups[0].mode) == (None, None, "poll")
    assert [source.groups[0].subscribe.queue_size for source in (secured, grouped)] == [50, None]


def test_a_sheet_is_read_once_for_all_sources(tmp_path, monkeypatch):
    (tmp_path / "tags.csv").write_text("Node ID,Plant\ni=1,x\n")
    reads = []
    read_text = sheets.read_text
    monkeypatch.setattr(sheets, "read_text", lambda *arguments: reads.append(arguments) or read_text(*arguments))
    config = load(tmp_path, fleet(config="", more="groups: [{id: g, nodes: [{file: tags.csv}]}]"))
    assert (len(reads), len(config.warnings), [len(each.groups[0].nodes) for each in config.sources]) == (1, 1, [1] * 3)


MISTAKES = {
    "2: defaults.config.request_timeout: must be": fleet(config="nodes: [i=1], request_timeout: soon"),
    "2: defaults.config.request_timeout: must be above": fleet(
        "config: {request_timeout: 1}", config="nodes: [i=1], request_timeout: 0"
    ),
    "2: defaults.config.request_timeout: the environment variable T": fleet(
        config="nodes: [i=1], request_timeout: '${env:T}'"
    ),
    "2: defaults.config.nodes[1]: 'i=x' is not": fleet(config="nodes: [i=1, i=x]"),
    "2: defaults.config.moed: unknown key; did you mean mode?": fleet(config="nodes: [i=1], moed: poll"),
    "2: defaults.config.auth.username: is required": fleet(config="nodes: [i=1], auth: {kind: username}"),
    "2: defaults.config.auth.username: is not used with kind": fleet(config="nodes: [i=1], auth: {username: u}"),
    "2: defaults.config.subscribe: is only for config.nodes": fleet(
        config="subscribe: {queue_size: 50}", more="groups: [{id: g, nodes: [i=1]}]"
    ),
    "3: defaults.id: unknown key": fleet(more="id: x"),
    "3: defaults.qos: unknown key here; it belongs at defaults.publish.qos": fleet(more="qos: 0"),
    "3: defaults.publish.qos: must be": fleet(more="publish: {qos: 3}"),
    "3: defaults.publish[1]: has the broker": fleet(more="publish: [{}, {}]"),
    "3: defaults.publish.broker: names no broker": fleet(more="publish: {broker: cloud}"),
    "3: defaults.groups[0].interval: is required": fleet(more="groups: [{id: g, mode: poll, nodes: [i=1]}]"),
    "3: defaults.vars.host: {host} is a placeholder": fleet(more="vars: {host: x}"),
    "6: sources[1].publish.qos: must be": fleet("", "publish: {qos: 3}", more="publish: {qos: 0}"),
    "6: sources[1].config.interval: is only used": fleet("", "config: {interval: 1s}"),
    "6: sources[1].config.endpoint: is required": fleet("") + "  - {id: bare}",
    "6: sources[1]: must be a mapping": fleet("") + "  - bare",
}


@pytest.mark.parametrize("expected", MISTAKES)
def test_a_mistake_is_said_once_where_it_was_typed(tmp_path, expected):
    found = problem(tmp_path, MISTAKES[expected])
    assert found.startswith(f"bridge.yaml:{expected}") and "(for " not in found


def test_a_mistake_is_said_once_also_for_more_sources_than_problems_are_listed(tmp_path):
    assert len(problems(tmp_path, fleet(*[""] * 300, more="publish: {qos: 3}"))) == 1


def test_a_default_that_is_wrong_for_some_sources_names_them(tmp_path):
    found = problem(tmp_path, fleet("vars: {area: x}", "", "", more="publish: {topic: 'p/{area}'}"))
    assert found.startswith("bridge.yaml:3: defaults.publish.topic: {area} is no placeholder")
    assert found.endswith("(for the source 's1' and 1 more)")


def test_a_warning_is_said_once(tmp_path):
    (warning,) = load(tmp_path, fleet(config="nodes: [i=1], subscribe: {queue_size: 1}")).warnings
    assert "bridge.yaml:2: defaults.config.subscribe.queue_size: " in warning


def test_named_groups_share_subscribe_by_an_anchor_and_not_by_a_default(tmp_path):
    default = "subscribe: {backfill: 1h}"
    found = problem(tmp_path, fleet(config=default, more="groups: [{id: g, nodes: [i=1]}]"))
    assert "named groups do not inherit it" in found
    assert "YAML anchor" in found

    groups = (
        "groups: [{id: a, nodes: [i=1], subscribe: &shared {backfill: 2h}}, "
        "{id: b, nodes: [i=1], subscribe: *shared}, {id: c, nodes: [i=1]}]"
    )
    (source,) = load(tmp_path, fleet(groups, config=f"nodes: [i=1], {default}")).sources
    assert [group.subscribe.backfill for group in source.groups] == [3600, 7200, 7200, None]
