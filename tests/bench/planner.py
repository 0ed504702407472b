#!/usr/bin/env python3
"""What planning 50,000 waiting jobs costs, in CPU time and against `status` on the same recording."""

import json
import os
import random
import resource
import shlex
import subprocess
import tempfile
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
GLUEQ = Path(os.environ.get("GLUEQ_BUILD", TOP / "build")) / "glueq"
BIG = TOP / "tests/data/slurm/big"
NOW = 1800000000
QUEUES = 4
PART_CPUS = 1024


def make_recording(target: Path, widths: list[int], tasks: str, tangled: bool = False) -> Path:
    """A full cluster in which each queue shares nodes with its neighbours, and all walltimes differ."""
    rng = random.Random(1)
    parts = [[queue] for queue in range(QUEUES)] + [[queue, queue + 1] for queue in range(QUEUES - 1)]
    if tangled:
        parts = [[queue for queue in range(QUEUES) if mask >> queue & 1] for mask in range(1, 2**QUEUES)]
    nodes = [f"q{queue}|up|3-00:00:00|n/a|{PART_CPUS}/0/0/{PART_CPUS}|1|0|allocated|wn{number}\n"
             for number, part in enumerate(parts) for queue in part]
    jobs = [f"N/A|q{part[0]}|RUNNING|1|1|1-00:00:00|1|1|{NOW - rng.randrange(86400)}|1|0|None"
            for part in parts for _ in range(PART_CPUS)]
    for number in range(50000):
        hours, minutes = divmod(rng.randrange(5, 1440), 60)
        jobs.append(f"{'N/A' if number % 10000 else tasks}|q{rng.randrange(QUEUES)}|PENDING|"
                    f"{rng.choice(widths)}|1|{hours}:{minutes:02}:00|1|1|N/A|"
                    f"{rng.randrange(1, 10000)}|0|Priority")
    target.mkdir()
    (target / "squeue.txt").write_text("".join(f"{number}|{job}\n" for number, job in enumerate(jobs, 1)))
    (target / "sinfo.txt").write_text("".join(nodes))
    (target / "about.txt").write_text(f"now={NOW}\nTZ=UTC\n")
    (target / "accounts.tsv").write_text("gid\t0\troot\n")
    heading, *rows = (BIG / "commands.tsv").read_text().replace(".txt.gz", ".txt").splitlines()
    kept = [row for row in rows if row.split("\t")[2] in ("squeue.txt", "sinfo.txt")]
    (target / "commands.tsv").write_text("\n".join([heading, *kept, ""]))
    return target


def measure(recording: Path, command: str) -> tuple[float, str]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    argv = [str(GLUEQ), "--config", os.devnull, "--replay", str(recording), *shlex.split(command)]
    text = subprocess.check_output(argv, text=True, stderr=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, text


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        cases = {
            "real recording": BIG,
            "1 to 8 cores": make_recording(Path(scratch, "narrow"), [1, 1, 1, 2, 8], "N/A"),
            "1 to 256 cores": make_recording(Path(scratch, "wide"), [1] * 300 + list(range(1, 257)), "N/A"),
            "five million tasks": make_recording(Path(scratch, "arrays"), [1], "1-1000000"),
            "every overlap": make_recording(Path(scratch, "tangled"), list(range(1, 65)), "N/A", True),
        }
        for name, recording in cases.items():
            base, _ = measure(recording, "status")
            plan, _ = measure(recording, "estimate --cores 8 --walltime 1h")
            table, _ = measure(recording, "pending")
            jobs = json.loads(measure(recording, "pending --json")[1])["jobs"]
            cut = sum(job["plan"] == "cut_short" for job in jobs)
            print(f"{name}: estimate {plan:.2f} s ({plan / base:.0f} x status), "
                  f"pending {table:.2f} s ({table / base:.0f} x status), {cut} records not reached")


if __name__ == "__main__":
    main()
