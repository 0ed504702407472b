#!/usr/bin/env python3
"""What a run costs on a year's state, against a day's: CPU time and bytes read."""

import argparse
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import clusters, recordings, schedulers  # noqa: E402
from support.program import GLUEQ  # noqa: E402

DAY = 86400
QUEUES, VOS, NODES, JOBS = 50, 10, 500, 2000
MINUTES = 40  # half of them before midnight
TARGET_RATIO = 1.2
COMMANDS = [["snapshot"], ["report"], ["estimate", "--cores", "1", "--walltime", "1h"]]


def used() -> tuple[float, int]:
    """CPU seconds and bytes read, of all children so far."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime, int(Path("/proc/self/io").read_text().split()[1])


def run(scratch: Path, state: Path, command: list[str]) -> tuple[float, int]:
    before = used()
    subprocess.run([GLUEQ, "-c", scratch / "conf", "--state-dir", state, "--replay", scratch / "recording",
                    *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    after = used()
    return after[0] - before[0], after[1] - before[1]


def size_of(state: Path) -> int:
    return sum(path.stat().st_size for path in state.glob("history/*/*"))


def write_past(state: Path, table: dict[str, object], end: int, days: int) -> None:
    """A sample a minute up to `end`, in each of which ten series change."""
    rng = random.Random(1)
    samples = ["".join(f'M {key} {{"RunningCores":{rng.randrange(900)}}}\n'
                       for key in ["cluster", *rng.sample(list(table), 9)]) for _ in range(97)]
    for day in range(end // DAY - days + 1, end // DAY + 1):
        date = time.gmtime(day * DAY)
        stem = state / "history" / str(date.tm_year) / str(date.tm_yday - 1)
        stem.parent.mkdir(parents=True, exist_ok=True)
        stem.with_suffix(".ckpt").write_text(json.dumps(table))
        stem.with_suffix(".log").write_text("".join(
            f"T {moment}\n{rng.choice(samples)}t 0\n"
            for moment in range(day * DAY, min((day + 1) * DAY, end), 60)))


def prepare(scratch: Path, days: int) -> tuple[int, list[Path]]:
    """The time of the next run, and the two states."""
    cluster = clusters.random_cluster(1, schedulers.PRINTERS["slurm"].FEATURES, JOBS, QUEUES, NODES, VOS)
    recording = schedulers.record("slurm", cluster, scratch / "recording")
    (scratch / "conf").write_text("[priority]\nalways_model = yes\n" +
                                  "".join(f"[vo vo{number}]\n" for number in range(VOS)))
    run(scratch, scratch / "first", ["snapshot"])
    lines = next(scratch.glob("first/history/*/*.log")).read_text().splitlines()[1:-1]
    table = {key: json.loads(fields) for _, key, fields in (line.split(" ", 2) for line in lines)}

    start = (cluster.now // DAY + 1) * DAY - 60 * (MINUTES // 2)
    states = [scratch / "day", scratch / "year"]
    for state, age in zip(states, (1, days)):
        write_past(state, table, start - 120, age)
        for now in (start - 120, start - 60):  # the first run makes the bookmarks
            recordings.set_time(recording, now)
            for command in COMMANDS:
                run(scratch, state, command)
    return start, states


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365, help="of the older state, at 1 MB each")
    days = parser.parse_args().days
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        start, states = prepare(scratch, days)
        os.sync()
        costs: dict[tuple[str, Path], list[tuple[float, int]]] = {}
        for minute in range(MINUTES):
            recordings.set_time(scratch / "recording", start + 60 * minute)
            for command in COMMANDS:
                for state in states[::1 if minute % 2 else -1]:
                    costs.setdefault((command[0], state), []).append(run(scratch, state, command))
        print(f"{QUEUES} queues, {VOS} VOs; {size_of(states[0]) / 1e6:.0f} MB of history against "
              f"{size_of(states[1]) / 1e6:.0f} MB; means of {MINUTES} runs; target {TARGET_RATIO}")

    ratios = []
    for command in COMMANDS:
        (day_s, day_bytes), (year_s, year_bytes) = (
            [sum(column) / MINUTES for column in zip(*costs[command[0], state])] for state in states)
        ratios += [year_s / day_s, year_bytes / day_bytes]
        print(f"{command[0]:9} CPU {day_s * 1e3:.0f} ms, times {ratios[-2]:.2f}; "
              f"read {day_bytes / 1e3:.0f} kB, times {ratios[-1]:.2f}")
    sys.exit(max(ratios) > TARGET_RATIO)


if __name__ == "__main__":
    main()
