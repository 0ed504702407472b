#!/usr/bin/env python3
"""CPU time of `glueq ldif` for 50 VOs as the queues double. Linear growth is a ratio of 2."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.glue import SITE, with_queues  # noqa: E402
from support.program import GLUEQ  # noqa: E402

VOS = 50
RUNS = 5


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
        config.write_text(SITE + "".join(f"[vo vo{n}]\n" for n in range(VOS)))
        previous: list[float] = []
        for queues in (100, 200, 400):
            recording = with_queues(scratch / str(queues), [f"queue{n}" for n in range(queues)])
            command = [str(GLUEQ), "-c", str(config), "--replay", str(recording), "ldif"]
            times = [cpu_seconds(command, static)]
            times.append(cpu_seconds([*command, "--plugin", str(static)], scratch / "updates.ldif"))
            growth = "".join(f"  x{now / before:.2f}" for now, before in zip(times, previous))
            size = static.stat().st_size / 1e6
            print(f"{queues} queues, {size:.0f} MB: provider {times[0]:.2f} s, plugin {times[1]:.2f} s{growth}")
            previous = times


if __name__ == "__main__":
    main()
