"""Each scheduler's accounting, printed from made-up jobs, teaches what a trace of those jobs does."""

import pytest

from support import recordings, schedulers
from support.accounting import (ACCOUNTING, CPUS, DAY, SINCE, Past, date, idle_site, lsf, openpbs, past_jobs,
                                torque)
from support.clusters import NOW, Cluster, Node, Queue
from support.program import DATA, assert_fails, figures, glueq, output


def swf(jobs, walltimes=True):
    return f"; MaxProcs: {CPUS}\n" + "".join(
        f"{job.id} {job.submit} {(job.start or job.end) - job.submit} "
        f"{job.end - job.start if job.start else -1} {job.cores} -1 -1 -1 "
        f"{job.walltime if walltimes else -1} -1 1 {job.user} -1 -1 1 -1 -1 -1\n" for job in jobs)


def site(tmp_path, scheduler, *more):
    return "--replay", idle_site(tmp_path / "site", scheduler, *more), "--state-dir", tmp_path / "state"


def first_and_scores(said):
    first, *rest = said.splitlines()
    return first.split(".")[0], rest


@pytest.mark.parametrize("scheduler", ACCOUNTING)
def test_accounting_teaches_like_a_trace(tmp_path, scheduler):
    jobs = [job for job in past_jobs() if job.start or scheduler != "sge"]
    options = site(tmp_path, scheduler, ACCOUNTING[scheduler](jobs))
    expected = output("--state-dir", tmp_path / "other", "learn", "-", input=swf(jobs, scheduler != "condor"))
    assert f"from {len(jobs)} new jobs" in expected
    done = glueq(*options, "learn")
    assert (first_and_scores(done.stdout), done.stderr) == (first_and_scores(expected), "")
    assert output(*options, "learn").startswith(f"Learned from 0 new jobs; {len(jobs)} came")


@pytest.mark.parametrize("scheduler", ACCOUNTING)
def test_a_failing_or_empty_accounting_is_named(tmp_path, scheduler):
    argv, nothing = ACCOUNTING[scheduler]([])
    for number, (answer, words) in enumerate([((1, "", "no database\n"), [argv[0], "no database"]),
                                              (nothing, ["no job that ended in the last 28d"])]):
        (tmp_path / str(number)).mkdir()
        options = site(tmp_path / str(number), scheduler, (argv, answer))
        assert_fails(glueq(*options, "learn"), *words)
        assert [path.name for path in options[-1].iterdir()] == ["lock"]


def test_since_leaves_out_earlier_jobs(tmp_path):
    jobs = list(past_jobs())
    options = site(tmp_path, "pbs", openpbs(jobs))
    later = sum(job.submit >= NOW - DAY for job in jobs)
    assert f"from {later} new jobs" in output(*options, "learn", "--since", "1d")
    said = output(*options, "learn", "--since", date("%Y-%m-%d", SINCE))
    assert f"from {len(jobs) - later} new jobs; {later} came" in said


def test_openpbs_without_a_history_says_how_to_keep_one(tmp_path):
    refusal = 0, "", "qstat: PBS is not configured to maintain job history\n"
    assert_fails(glueq(*site(tmp_path, "pbs", (openpbs([])[0], refusal)), "learn"), "job_history_enable")


def test_torque_teaches_from_its_completed_jobs(tmp_path):
    jobs = [job for job in past_jobs() if job.start]
    options = site(tmp_path, "torque", torque(jobs))
    expected = output("--state-dir", tmp_path / "other", "learn", "-", input=swf(jobs))
    assert first_and_scores(output(*options, "learn")) == first_and_scores(expected)


def test_a_dialect_of_lsf_without_the_fields_asks_for_a_trace(tmp_path):
    done = glueq("--replay", DATA / "lsf/volclava-idle", "--state-dir", tmp_path, "learn")
    assert_fails(done, "volclava", "give a trace")


def test_lsf_s_finished_jobs_teach_each_run_and_are_in_no_count(tmp_path):
    """Every job waits a minute and ends in the next, so no run sees one live."""
    node = Node("wn00001", CPUS, "up", queues=["grid"])
    for run in range(60):
        now = NOW + 300 * run
        cluster = Cluster([Queue("grid", "Production", None, [node])], [node], [], 2, now)
        finished = lsf([Past(run + 1, "user0", 1, 3600, now - 240, now - 180, now - 120)])
        answers = [finished, *schedulers.PRINTERS["lsf"].answers(cluster)]
        replay = "--replay", recordings.make(tmp_path / str(run), answers, now=now)
        learned = figures(*replay, "--state-dir", tmp_path / "state")
    stateless = figures(*replay)
    assert stateless["queues"][0]["EstimatedResponseTime"] == 0
    assert 30 <= learned["queues"][0]["EstimatedResponseTime"] < 60
    assert learned["cluster"] == stateless["cluster"]
