#!/usr/bin/env python3
"""What the dashboard adds to a query of a large cluster, and the page of a long job, by CPU time."""

import argparse
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
GLUEQ = Path(os.environ.get("GLUEQ_BUILD", TOP / "build")) / "glueq"
DAY = 86400
QUEUES, VOS, NODES, JOBS = 200, 50, 2000, 50000
STATES = ("Running", "Queued", "Held", "Deferred", "Suspended")
RECORD = f"""
import pathlib, sys
from support import clusters, schedulers
cluster = clusters.random_cluster(1, schedulers.PRINTERS["slurm"].FEATURES, {JOBS}, {QUEUES}, {NODES}, {VOS})
schedulers.record("slurm", cluster, pathlib.Path(sys.argv[1]))
"""


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(*args: str | Path) -> tuple[float, bytes]:
    before = children_cpu_s()
    output = subprocess.run([GLUEQ, *args], stdout=subprocess.PIPE, check=True).stdout
    return children_cpu_s() - before, output


def write_history(directory: Path, now: int, days: int) -> int:
    """A sample a minute, in which the jobs and cores of every queue change. Returns its bytes."""
    rng = random.Random(1)
    keys = ["cluster", *(f"queue:q{number}" for number in range(QUEUES))]

    def changes(key: str) -> str:
        states = STATES if key == "cluster" else STATES[:3]
        names = [state + unit for state in states for unit in ("Jobs", "Cores")]
        return f"M {key} {json.dumps({name: rng.randrange(900) for name in names}, separators=(',', ':'))}\n"

    samples = ["".join(map(changes, keys)) for _ in range(97)]
    size = 0
    for day in range(now // DAY - days, now // DAY + 1):
        date = time.gmtime(day * DAY)
        stem = directory / str(date.tm_year) / str(date.tm_yday - 1)
        stem.parent.mkdir(parents=True, exist_ok=True)
        stem.with_suffix(".ckpt").write_text(json.dumps({key: {"type": key.split(":")[0]} for key in keys}))
        size += stem.with_suffix(".log").write_text("".join(
            f"T {moment}\n{rng.choice(samples)}t 0\n"
            for moment in range(day * DAY, min((day + 1) * DAY, now + 601), 60)))
    return size


def page_size(page: bytes) -> str:
    return f"{len(page) / 1e3:.0f} kB, {len(zlib.compress(page)) / 1e3:.0f} kB compressed"


def bench_dashboard(scratch: Path, days: int) -> None:
    recording, config = scratch / "recording", scratch / "conf"
    subprocess.run([sys.executable, "-B", "-c", RECORD, recording], cwd=TOP / "tests", check=True)
    config.write_text("".join(f"[vo vo{number}]\n" for number in range(VOS)))
    about = recording / "about.txt"
    now = int(about.read_text().split()[0].removeprefix("now="))
    size = write_history(scratch / "state/history", now, days)
    site = ("--config", config, "--state-dir", scratch / "state", "--replay", recording)

    cold, _ = measure(*site, "report")
    pairs = [(measure(*site, "status")[0], measure(*site, "report")) for _ in range(7)]
    query, (warm, page) = min(pair[0] for pair in pairs), min(pair[1] for pair in pairs)
    about.write_text(about.read_text().replace(str(now), str(now + 600)))
    refresh, _ = measure(*site, "report")
    print(f"{JOBS} jobs, {QUEUES} queues, {VOS} VOs, {days} days of history ({size / 1e6:.0f} MB)")
    for label, cpu_s in [("status", query), ("report", warm), ("  moving the bookmark", refresh),
                         ("  without a bookmark", cold)]:
        print(f"{label:22} {cpu_s:.2f} s, {cpu_s / query:.1f} times status")
    print(f"{'page':22} {page_size(page)}")


def bench_recording() -> None:
    site = ("--config", os.devnull, "--no-state", "--replay", TOP / "tests/data/slurm/big")
    query = min(measure(*site, "status")[0] for _ in range(7))
    cpu_s, page = min(measure(*site, "report") for _ in range(7))
    print(f"real recording, no history: status {query:.2f} s, report {cpu_s:.2f} s, {page_size(page)}")


def bench_job(scratch: Path) -> None:
    samples = [json.loads(line) for line in (TOP / "tests/data/meter/job.ndjson").read_text().splitlines()]
    rng, log = random.Random(1), scratch / "job.ndjson"
    lines = [json.dumps({**sample, "elapsed_seconds": "@"}) + "\n" for sample in samples[:-1]]
    with log.open("w") as file:
        for elapsed in range(5, 7 * DAY + 1, 5):
            file.write(rng.choice(lines).replace('"@"', str(elapsed)))
    cpu_s, page = measure("--config", os.devnull, "report", "--job", log)
    print(f"a week's job at 5 s ({log.stat().st_size / 1e6:.0f} MB): {cpu_s:.2f} s, {page_size(page)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30, help="of history, at about 35 MB each")
    days = parser.parse_args().days
    with tempfile.TemporaryDirectory() as name:
        bench_dashboard(Path(name), days)
        bench_recording()
        bench_job(Path(name))


if __name__ == "__main__":
    main()
