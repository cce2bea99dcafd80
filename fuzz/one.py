"""One target under atheris: python -m fuzz.one TARGET [libFuzzer's options] CORPUS-or-FILE"""

import sys

import asyncua  # noqa: F401 - before the instrumenting, which would take long over its generated code
import atheris

import opcua2mqtt.config  # noqa: F401 - reads nothing from a server

with atheris.instrument_imports(include=["opcua2mqtt"]):
    from fuzz import targets

atheris.Setup([sys.argv[0], *sys.argv[2:]], getattr(targets, sys.argv[1]))
atheris.Fuzz()
