"""The runner: python -m benchmarks --help"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks import chart, machine, manual, report
from benchmarks.results import Results
from benchmarks.rows import MAIN, ROWS
from benchmarks.servers import is_missing, start_server
from benchmarks.subjects import ASYNCUA, BASELINE, BRIDGE, NODE, Subjects
from benchmarks.trial import Trial
from tests.support.rig import Rig

BUILD = Path(__file__).parents[1] / "build" / "bench"
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Runs the bridge and two peers on the same work. Exits with 1 if a trial fails.",
        epilog="rows:\n" + "\n".join(f"  {row.name:15}{row.title}" for row in ROWS.values()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"default: all; `main` stands for {', '.join(MAIN)}")
    add("--repeats", type=int, default=3, help="trials of each bridge on each row (default: 3)")
    add("--seconds", type=int, default=4, help="length of the measured window (default: 4)")
    add("--only-bridge", action="store_true", help="leave out the peers")
    add("--baseline", type=Path, metavar="DIR", help="another checkout of the bridge, to set beside this one")
    add("--profile", default="", metavar="PREFIX", help="goes before the bridge's command; {row} is the row's name")
    add("--json", type=Path, default=BUILD / "results.json", metavar="FILE", help="default: build/bench/results.json")
    add("--manual", action="store_true", help="write the table and the chart of docs/performance.md")
    add("--folder", type=Path, default=BUILD, help="holds the outbox, so a real disk (default: build/bench)")
    arguments = parser.parse_args()
    arguments.rows = [row for name in arguments.rows or ROWS for row in (MAIN if name == "main" else [name])]
    if arguments.baseline and not (arguments.baseline / "service" / "opcua2mqtt").is_dir():
        parser.error(f"{arguments.baseline} is not a checkout of opcua2mqtt")
    if unknown := [name for name in arguments.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}. The rows are {', '.join(ROWS)}")
    if min(arguments.repeats, arguments.seconds) < 1:
        parser.error("--repeats and --seconds must be at least 1")
    if sys.platform != "linux":
        parser.error("reading another process's CPU clock needs Linux")
    if machine.file_system(arguments.folder) in ("tmpfs", "ramfs"):
        parser.error(f"{arguments.folder} is in memory, which would flatter the outbox. Name a disk with --folder")
    return arguments


def run_row(row, arguments, folder, subjects, results):
    if is_missing(row.work):
        print(f"{row.name} is left out, as Milo is not built. That needs Java 17 and Maven.", file=sys.stderr)
        return
    chosen = [BRIDGE, *([BASELINE] if arguments.baseline else []), *([] if arguments.only_bridge else [ASYNCUA, NODE])]
    with tempfile.TemporaryDirectory(dir=folder) as row_folder, Rig(Path(row_folder)) as row_rig:
        server = start_server(row_rig, row.work)
        for subject in row.schedule(arguments.repeats, chosen):
            with tempfile.TemporaryDirectory(dir=folder) as trial_folder, Rig(Path(trial_folder)) as rig:
                started, trial = time.monotonic(), Trial(rig, subjects, subject, row, server)
                try:
                    figures = row.measure(trial, arguments.seconds)
                    trial.finish()
                except (AssertionError, OSError, subprocess.TimeoutExpired, psutil.Error) as error:
                    results.fail(row.name, f"{subject} on {row.name}: {error}".splitlines()[0])
                    print(
                        f"FAILED: {results.failures[-1]}",
                        trial.process.tail(),
                        server.tail(5),
                        sep="\n",
                        file=sys.stderr,
                    )
                    return
            results.add(row.name, subject, figures)
            shown = ", ".join(f"{name} {report.number(value)}" for name, value in figures.items())
            print(f"{row.name}, {subject} ({time.monotonic() - started:.0f} s): {shown}", file=sys.stderr)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def main():
    arguments, results = parse_arguments(), Results()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit("Interrupted"))  # unwinds, which ends the processes
    arguments.folder.mkdir(parents=True, exist_ok=True)
    described = machine.describe(arguments.folder)
    with tempfile.TemporaryDirectory(dir=arguments.folder.resolve()) as folder:
        subjects = Subjects(Path(folder), arguments.profile, arguments.baseline)
        for name in arguments.rows:
            run_row(ROWS[name], arguments, folder, subjects, results)
    raw = {"command": sys.argv[1:], "machine": described, "trials": results.trials, "failures": results.failures}
    write(arguments.json, json.dumps(raw, indent=1))
    print(report.markdown(results, described))
    if arguments.manual:
        write(PAGE, manual.with_figures(PAGE.read_text(encoding="utf-8"), results, described, arguments.repeats))
        write(PAGE.with_suffix(".svg"), chart.svg(results))
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
