"""glueq backtest, on traces made here."""

import bisect
import gzip
import heapq
import math
import os
import pty
import random
import statistics
from collections import namedtuple

import pytest

from support.program import assert_fails, glueq, output, write

CORES, DAY = 60, 86400
Job = namedtuple("Job", "id submit wait run cores requested queue user group", defaults=(1, 1))
MODES = ["", "--stateless", "--jobs", "--finished", "--finished --vos", "--finished --jobs --owner"]


def backlog(days):
    """One-core jobs, served in order, with a load that keeps hours of work in line."""
    rng, free_at, jobs, now = random.Random(1), [0] * CORES, [], 0
    while now < days * DAY:
        load = 1.5 if free_at[0] - now < (8 + 4 * math.sin(now / DAY)) * 3600 else 0.7
        now += 1 + int(rng.expovariate(load * CORES / 3600))
        start, run = max(now + 5, free_at[0]), rng.randint(600, 6600)
        heapq.heapreplace(free_at, start + run)
        jobs.append(Job(len(jobs) + 1, now, start - now, run, 1, DAY, rng.choice([-1, 7]),
                        len(jobs) % 5, len(jobs) % 5 // 2))
    return jobs


def swf(jobs):
    return f"; MaxProcs: {CORES}\n" + "".join(
        f"{job.id} {job.submit} {job.wait} {job.run} {job.cores} -1 -1 {job.cores} {job.requested} "
        f"-1 1 {job.user} {job.group} -1 {job.queue} -1 -1 -1\n" for job in jobs)


def backtest(jobs, *options):
    text = output("backtest", "-", *options, input=swf(jobs))
    return [tuple(map(int, line.split("\t"))) for line in text.splitlines()]


def published_for(jobs, rows):
    """The values that held for each job's queue when it was submitted."""
    by_queue = {job.queue: None for job in jobs}
    for queue in by_queue:
        own = [row for row in rows if row[1] == queue]
        by_queue[queue] = [row[0] for row in own], own
    return [by_queue[job.queue][1][bisect.bisect_right(by_queue[job.queue][0], job.submit) - 1][2:]
            for job in jobs]


def log_error(jobs, values):
    return statistics.mean(abs(math.log((ert + 60) / (job.wait + 60))) for job, (ert, _) in zip(jobs, values))


@pytest.fixture(scope="module")
def jobs():
    return backlog(8)


def test_learning_tells_a_backlog_within_a_tenth(jobs):
    late = [job for job in jobs if job.submit > 4 * DAY]
    learned = published_for(late, backtest(jobs))
    stateless = published_for(late, backtest(jobs, "--stateless"))
    assert log_error(late, learned) < 0.1 < log_error(late, stateless) < 0.7
    assert statistics.mean(job.wait <= wrt for job, (_, wrt) in zip(late, learned)) > 0.93


def test_lines_are_in_order_and_begin_with_every_queue(jobs):
    rows = backtest(jobs[:500], "--interval", "10m")
    assert {row[:2] for row in rows[:2]} == {(0, -1), (0, 7)}
    assert [row[0] for row in rows] == sorted(row[0] for row in rows)
    assert all(time % 600 == 0 and 0 <= ert <= wrt for time, _, ert, wrt in rows)


def test_every_job_is_answered_whatever_its_shape():
    jobs = [Job(1, 0, 0, 9000, CORES - 4, 9000, 1), Job(2, 400, 0, 5, 4, -1, 1),
            Job(3, 410, 8600, 5, 5, 60, 1), Job(4, 420, 100, -1, CORES + 1, 60, 1)]
    waits = {job: ert for job, ert, _ in backtest(jobs, "--jobs")}
    assert waits[1] == waits[2] == 0 < waits[3] == waits[4]


def owners_site(wait_of_user):
    """Six users in three groups submit alike, and wait by who they are."""
    rng = random.Random(3)
    users = [rng.randrange(6) for _ in range(1500)]
    return [Job(number, 400 * number, int(wait_of_user(user) * rng.uniform(0.9, 1.1)), 900, 1, 3600, 1,
                user, user // 2) for number, user in enumerate(users, 1)]


def late_error(jobs, *options):
    waits = {job: values for job, *values in backtest(jobs, "--finished", *options)}
    late = jobs[len(jobs) // 2:]
    return log_error(late, [waits[job.id] for job in late])


def test_a_vo_is_told_its_own_wait():
    jobs = owners_site(lambda user: (600, 3600, 20000)[user // 2])
    assert late_error(jobs, "--vos") < 0.3 and late_error(jobs, "--jobs") > 0.9


def test_a_user_is_told_its_own_wait():
    jobs = owners_site(lambda user: (600, 20000)[user % 2])
    assert late_error(jobs, "--jobs", "--owner") < 0.3 and late_error(jobs, "--vos") > 1.2


def test_jobs_that_come_and_go_between_two_looks_teach_once_they_are_listed():
    jobs = [Job(number, 300 * number + 10, 45, 5, 1, 60, 1) for number in range(1, 400)]
    assert backtest(jobs, "--jobs")[-1][1] == 0
    assert 35 <= backtest(jobs, "--jobs", "--finished")[-1][1] <= 59


def test_a_job_that_is_listed_as_cancelled_teaches_no_start():
    """Two in three are cancelled after ten minutes, as idle pilots are. The others wait two hours."""
    jobs = [Job(number, 300 * number + 10, *((600, -1) if number % 3 else (7200, 900)), 1, 3600, 1)
            for number in range(1, 1201)]
    assert 4800 < backtest(jobs, "--jobs", "--finished")[-1][1] < 10800


def test_without_state_wide_jobs_are_not_promised_the_hole_for_a_small_one():
    """Two jobs fill all but four cores. The others are as wide, and have waited for hours."""
    jobs = [Job(number, 3600 * number, 20 * 3600, 7200, CORES // 2 - 2, 7200, 1) for number in range(1, 80)]
    middle = jobs[30:50]
    assert all(ert > 1800 for ert, _ in published_for(middle, backtest(jobs, "--stateless")))


def with_another_future(jobs, cut):
    rng = random.Random(2)
    for job in jobs:
        start = job.submit + job.wait
        if job.submit >= cut:
            if job.id % 3:
                yield job._replace(submit=job.submit + 900, wait=rng.randrange(DAY), cores=rng.randint(1, 9),
                                   user=rng.randrange(9), group=rng.randrange(9))
        elif start >= cut:
            yield job._replace(wait=cut - job.submit + rng.randrange(DAY), run=rng.choice([-1, 1, DAY]))
        elif start + job.run >= cut:
            yield job._replace(run=cut - start + rng.randrange(DAY))
        else:
            yield job


@pytest.mark.parametrize("mode", MODES)
def test_nothing_is_taken_from_the_future(jobs, mode):
    cut, options = 3 * DAY, mode.split()
    by_job = "--jobs" in options or "--vos" in options
    jobs = [job for job in jobs if job.submit < cut + DAY]
    early = {job.id for job in jobs if job.submit < cut}

    def before_and_after(trace):
        rows = backtest(trace, *options)
        count = sum(row[0] in early if by_job else row[0] <= cut for row in rows)
        return rows[:count], rows[count:]

    before, after = before_and_after(jobs)
    other_before, other_after = before_and_after(list(with_another_future(jobs, cut)))
    assert len(before) > 500 and before == other_before and after != other_after
    assert before_and_after([job for job in jobs if job.id in early])[0] == before


def test_the_form_of_the_file_makes_no_difference(jobs, tmp_path):
    text = swf(jobs[:300])
    header, *lines = text.splitlines()
    loose = ["; MaxProcs: 1", "", *("  " + line.replace(" 86400", "\t86400.0") for line in reversed(lines)),
             "9999 -1 -1 -1 -1 -1 -1 -1 -1 -1 5 1 1 -1 1 -1 -1 -1", header]
    packed = tmp_path / "loose.swf.gz"
    packed.write_bytes(gzip.compress("\r\n".join(loose).encode()))
    assert output("backtest", packed) == output("backtest", write(tmp_path / "plain.swf", text))


RECORD = "1 0 0 5 1 -1 -1 1 60 -1 1 1 1 -1 1 -1 -1 -1\n"


@pytest.mark.parametrize("content, words", [
    (RECORD.encode(), ["MaxProcs"]),
    (b"; MaxProcs: 4\n", ["no job"]),
    (b"; MaxProcs: 4\n1 2 3\n", ["line 2", "field 3"]),
    (b"; MaxProcs: 4\n" + RECORD.replace("60", "soon").encode(), ["line 2", "field 9", "soon"]),
    (b"; MaxProcs: 4\n" + RECORD.replace("60", "1e99").encode(), ["line 2", "field 9"]),
    (("; MaxProcs: 4\n" + RECORD + RECORD.replace("1 0", "2 99999999999")).encode(), ["30 years"]),
    (gzip.compress(("; MaxProcs: 4\n" + RECORD * 50).encode())[:-9], ["cut or damaged"]),
], ids=range(7))
def test_a_bad_trace_is_refused(tmp_path, content, words):
    (tmp_path / "bad.swf").write_bytes(content)
    assert_fails(glueq("backtest", tmp_path / "bad.swf"), "bad.swf", *words)


def test_wrong_usage_is_refused(tmp_path):
    assert_fails(glueq("backtest", tmp_path / "none.swf"), "none.swf", "No such file")
    assert_fails(glueq("backtest", tmp_path), "Is a directory")
    assert_fails(glueq("backtest", "-", "--interval", "0"), "--interval", status=2)
    assert_fails(glueq("backtest", "-", "--owner"), "--owner needs --jobs", status=2)
    assert_fails(glueq("backtest", "-", "--jobs", "--vos"), "--jobs --owner", status=2)


def test_progress_is_shown_on_a_terminal_only(jobs):
    assert glueq("backtest", "-", input=swf(jobs[:20])).stderr == ""
    ours, theirs = pty.openpty()
    assert glueq("backtest", "-", input=swf(jobs[:20]), stderr=theirs).returncode == 0
    os.close(theirs)
    assert b"20 jobs: 100%" in os.read(ours, 4096)
    os.close(ours)
