"""Scores estimates of waits against a trace, beside the formulas of other providers.

docs/dev/response-times.md gives the protocol.
"""

import gzip
import math
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, NamedTuple

STEP = 300
WARM_UP = 14 * 86400
SUBMIT, LEAVE, START, END = range(4)

Estimate = tuple[int, int]  # typical, worst
Cell = tuple[int, int]  # time, queue


class Job(NamedTuple):
    submit: int
    id: int
    queue: int
    cores: int
    wait: int
    run: int
    started: bool

    @property
    def cell(self) -> Cell:
        return self.submit // STEP * STEP, self.queue


class Score(NamedTuple):
    logerr: float
    pinball: float
    cover: float


@dataclass
class Trace:
    jobs: list[Job]
    capacity: int
    cells: dict[Cell, list[Job]]  # the jobs that are scored


def read_text(path: Path) -> str:
    content = path.read_bytes()
    return (gzip.decompress(content) if path.suffix == ".gz" else content).decode(errors="replace")


def read_trace(path: Path, warm_up: int = WARM_UP) -> Trace:
    text = read_text(path)
    jobs = []
    for fields in map(str.split, text.splitlines()):
        if fields and not fields[0].startswith(";"):
            number, submit, wait, run, cores, asked, status, queue = (
                int(float(fields[i])) for i in (0, 1, 2, 3, 4, 7, 10, 14))
            cores = cores if cores > 0 else asked
            if submit >= 0 and wait >= 0 and cores > 0:
                started = run > 0 or (run == 0 and status != 5)
                jobs.append(Job(submit, number, queue, cores, wait, run, started))
    jobs.sort()
    cells = defaultdict(list)
    for job in jobs:
        if job.started and job.submit >= jobs[0].submit + warm_up:
            cells[job.cell].append(job)
    return Trace(jobs, int(re.findall(r";\s*MaxProcs:\s*(\d+)", text)[-1]), cells)


def score(trace: Trace, estimate: Callable[[Job], Estimate]) -> Score:
    logerr = pinball = cover = 0.0
    for jobs in trace.cells.values():
        weight = 1 / len(jobs) / len(trace.cells)
        for job in jobs:
            typical, worst = estimate(job)
            excess = math.log((job.wait + 60) / (worst + 60))
            logerr += weight * abs(math.log((typical + 60) / (job.wait + 60)))
            pinball += weight * excess * (0.95 if excess > 0 else -0.05)
            cover += weight * (job.wait <= worst)
    return Score(logerr, pinball, cover)


@dataclass
class Queue:
    """What the other providers know of a queue, and their formulas."""

    pending: int = 0
    cores: int = 0
    waits: dict[int, int] = field(default_factory=dict)  # of the running jobs, by index
    slots: int = 0  # CREAM: the running jobs when last any waited
    elapsed: list[int] = field(default_factory=list)  # CREAM: as last seen; 0 while a job runs
    live: dict[int, tuple[int, int]] = field(default_factory=dict)  # place in elapsed, start

    def apply(self, kind: int, time: int, index: int, job: Job, now: int) -> None:
        if kind in (SUBMIT, LEAVE):
            self.pending += 1 if kind == SUBMIT else -1
        elif kind == START:
            self.waits[index] = job.wait
            self.live[index] = len(self.elapsed), time
            self.elapsed.append(0)
            self.cores += job.cores
        else:
            del self.waits[index]
            self.elapsed[self.live.pop(index)[0]] = now - STEP - time
            self.cores -= job.cores

    def settle(self) -> None:
        if not self.waits:
            self.slots, self.elapsed = 0, []
        elif self.pending or not self.slots:
            self.slots = len(self.waits)

    def cream(self, now: int) -> Estimate:
        if not self.waits:
            return 0, 0
        if len(self.waits) < self.slots:
            return 13, 26
        first = max(0, len(self.elapsed) - 1000)
        count = len(self.elapsed) - first
        times = self.elapsed[first:] + [now - start for place, start in self.live.values() if place >= first]
        factor = math.ceil(self.pending / self.slots + 1)
        typical = factor * (sum(times) // count)
        return (13 if typical < 26 else typical), max(factor * max(times), 26)

    def cream_2012(self, any_free: bool) -> Estimate:
        waits = self.waits.values()
        if any_free or not waits:
            return 0, 0
        typical = sum(waits) // len(waits)
        return (13 if any(waits) and typical < 26 else typical), max(max(waits), 26)

    def gip(self) -> Estimate:
        running = len(self.waits)
        if running + self.pending < 10:
            return (3600 if running and self.pending else 60), 86400
        typical = min(int(14400 / (running + 10) * self.pending), 86400)
        return typical, max(min(int(86400 / (running + 1) * self.pending), 30 * 86400), 2 * typical)

    def arc(self, capacity: int) -> Estimate:
        typical = int(600 + (3600 * self.cores + 600 * self.pending) / capacity)
        return typical, typical + 2000


def events_by_snapshot(jobs: list[Job]) -> dict[int, list[tuple[int, int, int]]]:
    """Each under the first snapshot that shows it. What falls between two is never seen."""
    events = defaultdict(list)
    for index, job in enumerate(jobs):
        start = job.submit + job.wait
        spans = [(SUBMIT, LEAVE, job.submit, start)] + [(START, END, start, start + job.run)] * job.started
        for opening, closing, begin, end in spans:
            if begin // STEP < end // STEP:
                events[(begin // STEP + 1) * STEP].append((opening, begin, index))
                events[(end // STEP + 1) * STEP].append((closing, begin, index))
    return events


def score_others(trace: Trace) -> list[Score]:
    """CREAM, its forerunner, OSG GIP and ARC."""
    events, wanted = events_by_snapshot(trace.jobs), defaultdict(list)
    for time, name in trace.cells:
        wanted[time].append(name)
    queues: dict[int, Queue] = defaultdict(Queue)
    said = {}
    for now in sorted(events.keys() | wanted.keys()):
        for kind, time, index in sorted(events.get(now, ())):
            queues[trace.jobs[index].queue].apply(kind, time, index, trace.jobs[index], now)
        for queue in queues.values():
            queue.settle()
        any_free = sum(queue.cores for queue in queues.values()) < trace.capacity
        for name in wanted.get(now, ()):
            queue = queues[name]
            said[now, name] = (queue.cream(now), queue.cream_2012(any_free), queue.gip(),
                               queue.arc(trace.capacity))
    return [score(trace, lambda job: said[job.cell][provider]) for provider in range(4)]


def best_of_others(trace: Trace) -> Score:
    """For each measure apart."""
    scores = score_others(trace)
    return Score(min(s.logerr for s in scores), min(s.pinball for s in scores), max(s.cover for s in scores))
