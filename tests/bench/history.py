#!/usr/bin/env python3
"""Hourly sums over a year of history: glueq's pipeline against deltadb_query, by CPU time."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
GLUEQ = Path(os.environ.get("GLUEQ_BUILD", TOP / "build")) / "glueq"
START = "2025-01-01"
TARGET_RATIO = 0.2
TARGET_GROWTH = 1.1


@dataclass
class Cost:
    cpu_s: float
    peak_kib: int  # of all its processes together
    rows: list[list[str]]


def measure(commands: list[list[str]], scratch: Path) -> Cost:
    """Runs a pipeline. GNU time reports for each stage: Python's own memory would mask a child's."""
    reports = [scratch / f"time-{number}" for number in range(len(commands))]
    stages: list[subprocess.Popen[str]] = []
    for command, report in zip(commands, reports):
        source = stages[-1].stdout if stages else None
        # deltadb_query complains of each day that it tries after the last.
        messages = subprocess.DEVNULL if command[0] == "deltadb_query" else None
        stages.append(subprocess.Popen(["time", "-f", "%U %S %M", "-o", report, *command], text=True,
                                       stdin=source, stdout=subprocess.PIPE, stderr=messages,
                                       env={**os.environ, "TZ": "UTC"}))
        if source:
            source.close()
    text = stages[-1].communicate()[0]
    if any(stage.wait() for stage in stages):
        sys.exit(f"{commands[0][0]} failed")
    used = [report.read_text().split() for report in reports]
    return Cost(sum(float(user) + float(system) for user, system, _ in used),
                sum(int(peak) for _, _, peak in used),
                [line.split() for line in text.splitlines() if line[:1].isdigit()])


def pipeline(history: Path, days: int) -> list[list[str]]:
    glueq = [str(GLUEQ), "--config", os.devnull, "history"]
    columns = [f"SUM.{operator}@RunningJobs" for operator in ("MIN", "AVG", "MAX", "LAST")]
    return [[*glueq, "select", str(history), START, f"d{days}"], [*glueq, "filter", "type=queue"],
            [*glueq, "plot", "3600", *columns]]


def peer(history: Path) -> list[list[str]]:
    last_year = max(path.name for path in history.iterdir())
    return [["deltadb_query", "--db", str(history), "--from", START, "--to", f"{last_year}-12-31 23:00:00",
             "--every", "1h", "--epoch", "--output", "SUM(RunningJobs)"]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--history", type=Path, help="use this output of make_history.py, of 365 days")
    args = parser.parse_args()
    for tool, package in ("deltadb_query", "coop-computing-tools"), ("time", "time"):
        if not shutil.which(tool):
            sys.exit(f"{tool} is missing: install {package}")

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        history = args.history or scratch / "history"
        if not args.history:
            subprocess.run([sys.executable, TOP / "tests/support/make_history.py", history,
                            "--days", "365", "--queues", "50", "--start", START], check=True)
        week = measure(pipeline(history, 7), scratch)
        year = measure(pipeline(history, 365), scratch)
        theirs = measure(peer(history), scratch)

    # deltadb_query gives the sum just before each hour: the last of the window that ends there.
    ours = {int(row[0]) + 3600: float(row[-1]) for row in year.rows}
    agreeing = sum(ours.get(int(time)) == float(total) for time, total in theirs.rows)
    ratio, growth = year.cpu_s / theirs.cpu_s, year.peak_kib / week.peak_kib
    print(f"sums that agree   {agreeing} of {len(ours) - 1}")
    print(f"CPU               glueq {year.cpu_s:.2f} s, deltadb_query {theirs.cpu_s:.2f} s, "
          f"ratio {ratio:.3f} (target {TARGET_RATIO})")
    print(f"memory, 3 stages  week {week.peak_kib} KiB, year {year.peak_kib} KiB, "
          f"ratio {growth:.2f} (target {TARGET_GROWTH})")
    return int(agreeing < len(ours) - 1 or ratio > TARGET_RATIO or growth > TARGET_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
