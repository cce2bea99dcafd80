import pytest

from opcua2mqtt.errors import ConfigError
from opcua2mqtt.pki import check_files
from tests.importers.helpers import SAMPLES, convert, imported, sample
from tests.support.process import run_command

NAMES = ["telegraf.conf", "published_nodes.json", "pipeline.yaml"]


@pytest.mark.parametrize("name", NAMES)
def test_the_result_is_valid_and_trusts_no_server(tmp_path, name):
    config, result = convert(tmp_path, sample(name))
    assert check_files(config) == ([], [])
    assert "accept_unknown" not in result.yaml and "allow_plaintext" not in result.yaml
    assert any("cert trust" in task for task in result.to_do)
    assert "hunter2" not in str(result[1:])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_gives_the_same(tmp_path, name, encoding):
    saved = sample(name).replace("\n", "\r\n").encode(encoding)
    assert imported(tmp_path, saved).yaml == imported(tmp_path, sample(name)).yaml


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\n", "is empty"),
        ("a: 1", "none of the formats"),
        ("[[inputs.cpu]]", "holds no OPC UA server"),
        ("[[inputs.opcua]]\nnodes = 5", "nodes[0]: is not a mapping"),
        ("[[inputs.opcua]]\npassword = hunter2", "theirs:2: not valid TOML"),
        ("[[inputs.opcua]]\n${MORE}", "theirs:2: not valid TOML at column 10; if a variable"),
        ("[[inputs.opcua]]\nnodes = ${NODES}", "nodes[0]: is a variable"),
        ('[{"EndpointUrl": "x",\n"Password": hunter2}]', "theirs:2: not valid JSON"),
        ('[{"EndpointUrl": {}, "OpcNodes": 1}]', "has no EndpointUrl"),
        ("dag:\n  - password: *hunter2", "theirs:2: "),
        ("dag: []\ndag: []", "duplicate key"),
        ("dag: 5", "holds no OPC UA server"),
        pytest.param('{"EndpointUrl": ' + "[" * 100_000, "limit of 64 levels", id="deep JSON"),
        pytest.param("[agent]\na = " + "[" * 100_000, "limit of 64 levels", id="deep TOML"),
    ],
)
def test_a_file_that_cannot_be_imported(tmp_path, text, expected):
    with pytest.raises(ConfigError) as caught:
        imported(tmp_path, text)
    assert expected in str(caught.value) and "hunter2" not in str(caught.value)


def test_what_would_not_validate_is_a_task(tmp_path):
    result = imported(tmp_path, sample("pipeline.yaml").replace("opc.tcp://", "https://u:hunter2@"))
    assert "sources[0].config.endpoint: must begin with opc.tcp://" in result.to_do
    assert "hunter2" not in str(result[1:])


def test_the_command_keeps_yaml_and_notes_apart(tmp_path):
    result = run_command("import", SAMPLES / "telegraf.conf", env={"PYTHONIOENCODING": "ascii"})
    assert (result.returncode, result.stdout) == (0, imported(tmp_path, sample("telegraf.conf")).yaml)
    assert result.stderr.startswith("Not carried over:\n  - inputs.cpu\n")
