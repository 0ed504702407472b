#!/usr/bin/env python3
"""What it costs to watch 50 processes: glueq-meter against prmon on the same tree, by CPU time."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
METER = Path(os.environ.get("GLUEQ_BUILD", TOP / "build")) / "glueq-meter"
PROCESSES = 50
TARGET_SHARE = 0.02
TARGET_RATIO = 0.15

# The meter skips a process that has not run since the last sample, so in the first two trees all do.
WORK = "import time\nheld = b'x' * (8 << 20)\nwhile True: time.sleep(0.2)"
TREES = {
    "active programs": f"""
import os, sys
for _ in range({PROCESSES - 1}): os.spawnl(os.P_NOWAIT, sys.executable, sys.executable, "-ISc", {WORK!r})
{WORK}""",
    "active forks": f"""
import os
all(os.fork() for _ in range({PROCESSES - 1}))
{WORK}""",
    "sleeping programs": f"""
import os
for _ in range({PROCESSES - 1}): os.spawnlp(os.P_NOWAIT, "sleep", "sleep", "3600")
os.execlp("sleep", "sleep", "3600")""",
}


@dataclass
class Monitor:
    pids: list[int]
    log: Path

    def cpu_s(self) -> float:
        """With that of the commands which it has run."""
        total = 0.0
        for pid in self.pids:
            total += time.clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid() makes it
            total += sum(map(int, stat(pid)[13:15])) / os.sysconf("SC_CLK_TCK")
        return total

    def lines(self) -> list[str]:
        return self.log.read_text().splitlines() if self.log.exists() else []

    def next_sample(self) -> tuple[int, float]:
        """Waits for one, so that a measurement covers whole intervals."""
        count = len(self.lines())
        while len(self.lines()) <= max(count, 1):
            time.sleep(0.02)
        return len(self.lines()), self.cpu_s()


def stat(pid: int) -> list[str]:
    """The fields from the state on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def children(parent: int) -> list[int]:
    found = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            if int(stat(pid)[1]) == parent:
                found.append(pid)
        except OSError:
            continue
    return found


def compare(name: str, prmon: str, seconds: float, scratch: Path) -> bool:
    meter = subprocess.Popen([METER, "--log", "log", "--summary", "summary", "--", sys.executable, "-ISc",
                              TREES[name]], cwd=scratch, stderr=subprocess.DEVNULL, start_new_session=True,
                             env={**os.environ, "CUDA_VISIBLE_DEVICES": ""})
    try:
        ours = Monitor([meter.pid], scratch / "log")
        while f'"processes":{PROCESSES},' not in "".join(ours.lines()[-1:]):
            time.sleep(0.5)
        job = next(pid for pid in children(meter.pid) if children(pid))
        ours.pids += set(children(meter.pid)) - {job}
        # Its default of 30 s between samples would only make the run longer.
        peer = subprocess.Popen([prmon, "--interval", "1", "--pid", str(job)], cwd=scratch)
        theirs = Monitor([peer.pid], scratch / "prmon.txt")
        starts = [monitor.next_sample() for monitor in (theirs, ours)]
        time.sleep(seconds)
        ends = [monitor.next_sample() for monitor in (theirs, ours)]
        seen = dict(zip(theirs.lines()[0].split(), theirs.lines()[-1].split()))["nprocs"]
        peer.kill()
        peer.wait()
    finally:
        os.killpg(meter.pid, signal.SIGKILL)
        meter.wait()
    if int(seen) != PROCESSES:
        sys.exit(f"prmon saw {seen} processes, not {PROCESSES}")

    their_s, our_s = ((end[1] - start[1]) / (end[0] - start[0]) for start, end in zip(starts, ends))
    share = our_s / json.loads((scratch / "summary").read_text())["interval_seconds"]
    print(f"{name:18} {our_s * 1000:7.2f} ms {share:9.2%} {their_s * 1000:7.1f} ms {our_s / their_s:7.3f}")
    return bool(share <= TARGET_SHARE and our_s / their_s <= TARGET_RATIO)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prmon", default="prmon", help="its path; conda-forge has it")
    parser.add_argument("--seconds", type=float, default=20, help="to watch each tree")
    args = parser.parse_args()
    prmon = shutil.which(args.prmon)
    if not prmon:
        sys.exit("prmon is missing: install conda-forge's, and put it on PATH or name it with --prmon")

    print(f"{'CPU a sample':18} {'meter':>10} {'of a core':>9} {'prmon':>10} {'ratio':>7}")
    met = []
    for name in TREES:
        with tempfile.TemporaryDirectory() as scratch:
            met.append(compare(name, os.path.abspath(prmon), args.seconds, Path(scratch)))
    print(f"{'target':18} {'':10} {TARGET_SHARE:9.2%} {'':10} {TARGET_RATIO:7.3f}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
