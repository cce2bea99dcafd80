"""Runs each target for a while, in a process of its own, since libFuzzer ends the process when it is done."""

import argparse
import hashlib
import re
import subprocess
import sys
from pathlib import Path

from fuzz.seeds import SEEDS

FOLDER = Path("build/fuzz")
LIMITS = ["-max_len=8192", "-timeout=5", "-rss_limit_mb=512"]  # an input past either of the last two is a finding


def fuzz(target, seconds):
    """Returns whether it found nothing. The corpus is kept, so a later run goes on from this one."""
    corpus, log = FOLDER / "corpus" / target, FOLDER / f"{target}.log"
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in SEEDS[target]():
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    options = [*LIMITS, f"-max_total_time={seconds}", f"-artifact_prefix={FOLDER}/{target}-", "-print_final_stats=1"]
    with log.open("w") as output:
        command = [sys.executable, "-m", "fuzz.one", target, *options, corpus]
        code = subprocess.run(command, stdout=output, stderr=output).returncode
    text = log.read_text(errors="replace")
    if code:
        print(f"{target}: FAILED. The end of {log}:", *text.splitlines()[-40:], sep="\n")
        print(f"To repeat it: {sys.executable} -m fuzz.one {target} FILE")
    else:
        executions = int(re.findall(r"number_of_executed_units: (\d+)", text)[-1])
        print(f"{target}: {executions:,} executions in {seconds} s, no finding", flush=True)
    return not code


parser = argparse.ArgumentParser(prog="python -m fuzz")
parser.add_argument("targets", nargs="*", help=f"any of {', '.join(SEEDS)}; all by default")
parser.add_argument("--seconds", type=int, default=45, help="for each target (default: 45)")
arguments = parser.parse_args()
if unknown := set(arguments.targets) - SEEDS.keys():
    parser.error(f"no target is named {unknown.pop()}; choose from {', '.join(SEEDS)}")
if arguments.seconds < 1:
    parser.error("--seconds must be at least 1")
results = [fuzz(target, arguments.seconds) for target in arguments.targets or SEEDS]
sys.exit(not all(results))
