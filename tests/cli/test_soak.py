"""Months of `snapshot` on a host on which everything goes wrong. GLUEQ_SOAK_SEEDS asks for more."""

import os
import random
import re
import signal
import time

import pytest

from support import truth
from support.faults import WAITING, Site, full_disk
from support.history import DAY, NEW_YEAR, filtered, select
from support.program import write

HOUR = 3600
KEEP, STALE_AFTER = 20 * DAY, 600
RUNS = 130
MONTH_WINDOWS, WINDOW = 120, 6 * HOUR
MISSED_SECONDS = r'class="chart-gaps" data-seconds="" data-values="([^"]*)"'
CLOCK_ERRORS = [400 * DAY, 30 * DAY, 3 * DAY, 30 * HOUR, 5 * HOUR, -2 * HOUR, -5 * DAY, -400 * DAY]


class Soak:
    """Each run sees another number of further jobs, by which its figures are known wherever they show."""

    def __init__(self, path, seed):
        self.site, self.rng = Site(path), random.Random(seed)
        self.site.configure(f"[history]\nkeep = {KEEP}\ncompress_after = 1d\ngap = 2h\n"
                            "[vo atlas]\ngroups = g61001", ["json", "ldif", "prometheus", "report"])
        self.now, self.more = NEW_YEAR - 30 * DAY, 0
        self.stored = {}  # by further jobs: the true time, the clock's, and whether it is dated by that
        self.answers = {}  # the clock's time of each answer

    def variables(self, clock):
        self.more += 1
        return {"FAULT_TIME": clock, "FAULT_OFFSET": clock - int(time.time()), "MORE": self.more}

    def note(self, done, clock):
        self.answers[self.more] = clock
        if done.returncode == 0:
            self.stored[self.more] = self.now, clock, "behind the history" not in done.stderr

    def shown(self):
        """The further jobs that each destination gives as current, or None."""
        path = self.site.path
        ldif = truth.read_ldif((path / "ldif").read_text()).get("short", {"Status": "Closed"})
        metrics = (path / "prometheus").read_text()
        return (self.site.more_jobs_in("json"), "glueq_up 1" in metrics,
                None if ldif["Status"] == "Closed" else int(ldif["WaitingJobs"]) - WAITING)

    def good_run(self, error=0):
        clock = self.now + error
        done = self.site.glueq("snapshot", **self.variables(clock))
        assert done.returncode == 0 or "set back" in done.stderr, done.stderr
        assert "damaged" not in done.stderr
        self.note(done, clock)
        assert self.shown() == (self.more, True, self.more)

    def wrong_clock(self):
        error = self.rng.choice(CLOCK_ERRORS)
        for _ in range(self.rng.choice([1, 1, 3])):
            self.now += 61
            self.rng.choice([self.good_run, self.good_run, self.outage])(error)

    def outage(self, error=0):
        clock = self.now + error
        assert self.site.glueq("snapshot", DOWN=1, **self.variables(clock)).returncode == 1
        document, is_up, repeated = self.shown()
        assert (document, is_up) == (None, False)
        assert repeated is None or abs(clock - self.answers[repeated]) <= STALE_AFTER

    def kill(self):
        step = self.rng.randrange(1, 24)
        done = self.site.glueq("snapshot", FAULT_KILL_AT=step, **self.variables(self.now))
        assert done.returncode in (0, 1, -signal.SIGKILL)
        self.note(done, self.now)

    def full_disk(self):
        room = self.rng.choice([0, 100, 5000, 30000])
        done = self.site.glueq("snapshot", preexec_fn=full_disk(room), **self.variables(self.now))
        self.note(done, self.now)
        document, _, ldif = self.shown()
        assert {document, ldif} <= {None, self.more}
        metrics = (self.site.path / "prometheus").read_text()
        assert f'queue="short"}} {WAITING + self.more}\n' in metrics or not metrics

    def overlap(self):
        slow = self.variables(self.now)
        release = self.site.hold("snapshot", **slow)
        self.now += 20
        same_clock = {**self.variables(self.now), "FAULT_OFFSET": slow["FAULT_OFFSET"]}
        done = self.site.glueq("snapshot", **same_clock)
        self.note(done, self.now)
        assert release().returncode == 0
        assert self.shown() == (self.more, True, self.more)

    def check_history(self):
        found = {}
        stream = select(self.site.state / "history", 0)
        for line in filtered(stream, "type=queue", "name=short").splitlines():
            if line.startswith("T "):
                moment = int(line[2:])
            elif '"WaitingJobs":' in line:
                waiting = line.split('"WaitingJobs":')[1].replace("}", ",").split(",")[0]
                found.setdefault(int(waiting) - WAITING, set()).add(moment)
        for more, (true_time, clock, own_time) in self.stored.items():
            if min(clock, true_time) >= self.now - KEEP:
                assert more in found and (clock in found[more] or not own_time), (more, true_time, clock)
        return found


def charts_of(page):
    """Without the missed runs of the oldest kept day: only the days before it tell how it began."""
    charts = page.split('<section id="history">')[1]
    missed = [values.split(",") for values in re.findall(MISSED_SECONDS, charts)]
    assert MONTH_WINDOWS in map(len, missed)
    return re.sub(rf'{MISSED_SECONDS}|<rect class="chart-gap" x=.*\n', "", charts), [
        values[-(KEEP - DAY) // WINDOW:] if len(values) == MONTH_WINDOWS else values for values in missed]


@pytest.mark.parametrize("seed", range(int(os.environ.get("GLUEQ_SOAK_SEEDS", 1))))
def test_every_stored_sample_reads_back_and_no_old_figure_stands(tmp_path, seed):
    soak = Soak(tmp_path, seed)
    soak.good_run()
    events = [soak.good_run] * 4 + [soak.wrong_clock, soak.outage, soak.kill, soak.full_disk, soak.overlap]
    for number in range(RUNS):
        soak.now += soak.rng.choice([61, 300, HOUR, 7 * HOUR, DAY, 2 * DAY]) + soak.rng.randrange(60)
        soak.rng.choice(events)()
        if number % 10 == 0:
            soak.check_history()
    for _ in range(9):
        soak.now += DAY
        soak.good_run()
    found = soak.check_history()
    assert soak.now - NEW_YEAR > 30 * DAY and len(found) > 15
    assert min(min(times) for times in found.values()) >= soak.now - KEEP - 3 * DAY
    assert not list(tmp_path.rglob("*.tmp"))

    page = (tmp_path / "report").read_text()
    for cache in soak.site.state.glob("*.cache"):
        write(cache, "")
    fresh = soak.site.glueq("report", FAULT_TIME=soak.now, MORE=soak.more).stdout
    assert charts_of(page) == charts_of(fresh)
