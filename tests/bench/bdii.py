#!/usr/bin/env python3
"""CPU time of `glueq ldif` for 50 VOs as the queues double. Linear growth is a ratio of 2."""

import os
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
GLUEQ = Path(os.environ.get("GLUEQ_BUILD", TOP / "build")) / "glueq"
VOS = 50
RUNS = 5


def idle_slurm(target: Path, queues: int) -> Path:
    shutil.copytree(TOP / "tests/data/slurm/idle", target, copy_function=shutil.copyfile)
    lines = (f"queue{n}|up|1:00:00|n/a|0/8/0/8|4000|0|idle|wn{n}\n" for n in range(queues))
    (target / "sinfo.txt").write_text("".join(lines))
    return target


def cpu_seconds(command: list[str], output: Path) -> float:
    """The least of several runs."""
    times = []
    for _ in range(RUNS):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        with output.open("wb") as file:
            subprocess.run(command, stdout=file, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        config, static = scratch / "glueq.conf", scratch / "static.ldif"
        config.write_text("[ce]\nhost = ce.example.org\n" + "".join(f"[vo vo{n}]\n" for n in range(VOS)))
        previous: list[float] = []
        for queues in (100, 200, 400):
            recording = idle_slurm(scratch / str(queues), queues)
            command = [str(GLUEQ), "-c", str(config), "--replay", str(recording), "ldif"]
            times = [cpu_seconds(command, static)]
            times.append(cpu_seconds([*command, "--plugin", str(static)], scratch / "updates.ldif"))
            growth = "".join(f"  x{now / before:.2f}" for now, before in zip(times, previous))
            size = f"{queues} queues, {static.stat().st_size / 1e6:.0f} MB"
            print(f"{size}: provider {times[0]:.2f} s, plugin {times[1]:.2f} s{growth}")
            previous = times


if __name__ == "__main__":
    main()
