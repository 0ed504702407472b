#!/usr/bin/env python3
"""glueq's response times against the best other provider's, on a synthetic backlog and any traces given."""

import argparse
import heapq
import math
import os
import random
import resource
import subprocess
import tempfile
from bisect import bisect_right
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean
from typing import Callable

from wait_score import Estimate, Job, Trace, best_of_others, read_text, read_trace, score

TOP = Path(__file__).resolve().parents[2]
GLUEQ = Path(os.environ.get("GLUEQ_BUILD", TOP / "build")) / "glueq"
MODES = ["--finished", "--finished --vos", "--finished --jobs", "--finished --jobs --owner", "--stateless"]
TRIED_DAYS = 8
DAY = 86400


def backlog(seed: int) -> str:
    """1,000 cores serve one-core jobs in order for 45 days, under a load that swings about their capacity."""
    cores, queues = 1000, {1: (4 * 3600, 3600), 2: (48 * 3600, 5 * 3600)}  # requested and median run time
    mean_run = sum(median for _, median in queues.values()) / len(queues) * math.exp(0.7**2 / 2)
    rng, free_at, lines = random.Random(seed), [0] * cores, [f"; MaxProcs: {cores}\n"]
    now, change, load = 0.0, 0.0, 1.0
    while now < 45 * DAY:
        if now >= change:
            load = rng.uniform(0.3, 0.8) if free_at[0] - now > DAY else rng.uniform(0.6, 1.8)
            change = now + rng.uniform(0.25, 2) * DAY
        now += rng.expovariate(load * cores / mean_run)
        queue = rng.choice(list(queues))
        requested, median = queues[queue]
        run = min(requested, 1 + int(median * rng.lognormvariate(0, 0.7)))
        submit, user = int(now), rng.randint(1, 4)
        start = max(submit + rng.randint(5, 30), free_at[0])
        heapq.heapreplace(free_at, start + run)
        lines.append(f"{len(lines)} {submit} {start - submit} {run} 1 -1 -1 1 {requested} -1 1 "
                     f"{user} {user} -1 {queue} -1 -1 -1\n")
    return "".join(lines)


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def backtest(path: Path, options: list[str]) -> Callable[[Job], Estimate]:
    command = [str(GLUEQ), "--config", os.devnull, "backtest", str(path), *options]
    text = subprocess.check_output(command, text=True)
    rows = (map(int, line.split()) for line in text.splitlines())
    if "--jobs" in options or "--vos" in options:
        by_job = {job: (typical, worst) for job, typical, worst in rows}
        return lambda job: by_job[job.id]
    times, values = defaultdict(list), defaultdict(list)
    for time, queue, typical, worst in rows:
        times[queue].append(time)
        values[queue].append((typical, worst))
    return lambda job: values[job.queue][bisect_right(times[job.queue], job.submit) - 1]


def four_weeks_behind(path: Path, trace: Trace, all_along: Callable[[Job], Estimate]) -> float:
    """How much more ERT errs on some days if, as after `learn`, only the four weeks before are known."""
    first, last = trace.jobs[0].submit + 28 * DAY, trace.jobs[-1].submit - DAY
    lines = read_text(path).splitlines(keepends=True)
    submits = [None if line.startswith(";") or not line.split() else float(line.split()[1]) for line in lines]
    days = Trace(trace.jobs, trace.capacity, {})
    young = {}
    with tempfile.NamedTemporaryFile("w", suffix=".swf") as cut:
        for part in range(1, TRIED_DAYS + 1):
            day = (first + (last - first) * part // TRIED_DAYS) // DAY * DAY
            Path(cut.name).write_text("".join(line for line, submit in zip(lines, submits)
                                              if submit is None or day - 28 * DAY <= submit < day + DAY))
            estimate = backtest(Path(cut.name), ["--finished"])
            cells = {cell: jobs for cell, jobs in trace.cells.items() if day <= cell[0] < day + DAY}
            days.cells.update(cells)
            young.update({job.id: estimate(job) for jobs in cells.values() for job in jobs})
    return score(days, lambda job: young[job.id]).logerr - score(days, all_along).logerr


def print_row(trace: str, mode: str, ratios: tuple[float, float], rest: str = "") -> None:
    print(f"{trace:20} {mode:26} {ratios[0]:9.3f} {ratios[1]:9.3f} {rest}", flush=True)


def compare(path: Path, modes: list[str]) -> dict[str, tuple[float, float]]:
    trace, ratios = read_trace(path), {}
    others = best_of_others(trace)
    for mode in modes:
        before_s = children_cpu_s()
        estimate = backtest(path, mode.split())
        ours = score(trace, estimate)
        ratios[mode] = ours.logerr / others.logerr, ours.pinball / others.pinball
        print_row(path.name, mode, ratios[mode],
                  f"{ours.logerr:7.3f} {ours.cover:7.1%} {children_cpu_s() - before_s:6.1f}")
        if mode == "--finished" and trace.jobs[-1].submit - trace.jobs[0].submit > 35 * DAY:
            behind = four_weeks_behind(path, trace, estimate) / others.logerr
            print(f"{path.name:20} {'  knowing only four weeks':26} {behind:+9.3f}", flush=True)
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path, help="SWF files of over 14 days")
    parser.add_argument("--seed", type=int, default=1, help="of the synthetic backlog")
    parser.add_argument("--mode", action="append", help="options of backtest, in place of the usual five")
    options = parser.parse_args()
    modes = MODES if options.mode is None else options.mode
    print(f"{'':47} ERT ratio WRT ratio  logerr  covers  CPU s")
    results = [compare(path, modes) for path in options.traces]
    for mode in modes if results else ():
        typical, worst = zip(*(result[mode] for result in results))
        print_row("geometric mean", mode, (geometric_mean(typical), geometric_mean(worst)))
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, f"backlog-{options.seed}.swf")
        path.write_text(backlog(options.seed))
        compare(path, modes)


if __name__ == "__main__":
    main()
