"""glueq learn, from traces and from accounting as schedulers print it."""

import json
import math
import os
import pty
import random
import re
import signal
import subprocess
import sys

import pytest

from support import schedulers
from support.clusters import NOW, Cluster, Job, Node, Queue
from support.program import GLUEQ, TOP, assert_fails, figures, glueq, output, run, write

sys.path.insert(0, str(TOP / "tests/bench"))
import wait_score  # noqa: E402

DAY, TRUE_WAIT = 86400, 1800


def trace(first, last, header="", wait=lambda number: TRUE_WAIT, users=1):
    """A job every five minutes on 200 CPUs, numbered by its time."""
    return "; MaxProcs: 200\n" + header + "".join(
        f"{n} {300 * n + 100} {wait(n)} 4200 1 -1 -1 1 86400 -1 1 {n % users} 1 -1 7 -1 -1 -1\n"
        for n in range(first, last))


def learn(state, text, *options):
    return output("--state-dir", state, "learn", "-", *options, input=text)


def counts(said):
    """The jobs that were new, and those that were not."""
    new, known = re.match(r"Learned from (\d+) new jobs?(?:; (\d+))?", said).groups()
    return int(new), int(known or 0)


def files(state):
    return {path.name: path.read_bytes() for path in state.iterdir() if path.name != "lock"}


def slow_site(now=NOW):
    """Like the trace, at its end: jobs wait although CPUs are free."""
    node = Node("wn00001", 200, "up", queues=["grid"], used=14)
    jobs = []
    for number in range(20):
        submit = now - 300 * (20 - number) + 100
        start = submit + TRUE_WAIT
        where = (start, 86400, node) if start < now else (None, 86400, None)
        state = "running" if start < now else "queued"
        jobs.append(Job(9000 + number, state, ["grid"], 1, 1, 0, submit, *where))
    return Cluster([Queue("grid", "Production", 86400, [node])], [node], jobs, 2, now)


def typical(*options):
    return figures(*options)["queues"][0]["EstimatedResponseTime"]


def is_learned(seconds):
    return TRUE_WAIT / 1.5 < seconds < TRUE_WAIT * 1.5


@pytest.fixture
def replay(tmp_path):
    return "--replay", schedulers.record("sinfo", slow_site(), tmp_path / "site")


@pytest.mark.parametrize("header", ["", f"; UnixStartTime: {NOW - 300 * 400}\n; Queue: 7 grid (all)\n"])
def test_the_first_run_after_a_trace_publishes_the_real_wait(tmp_path, replay, header):
    assert typical(*replay) < 60
    assert counts(learn(tmp_path / "state", trace(0, 400, header))) == (400, 0)
    assert is_learned(typical(*replay, "--state-dir", tmp_path / "state"))


def test_pending_shows_typical_waits_once_they_are_learned(tmp_path, replay):
    options = *replay, "--state-dir", tmp_path / "state", "pending"
    assert "TYPICAL" not in output(*options) and "typical_wait" not in output(*options, "--json")
    learn(tmp_path / "state", trace(0, 400, f"; UnixStartTime: {NOW - 300 * 430}\n; Queue: 7 grid\n"))
    assert "TYPICAL" in output(*options)
    jobs = json.loads(output(*options, "--json"))["jobs"]
    assert len(jobs) == 6 and all(is_learned(job["typical_wait"]) for job in jobs)
    alone = json.loads(output(*options[:-1], "estimate", "--job", jobs[0]["id"], "--json"))
    assert (alone["typical_wait"], alone["worst_wait"]) == (jobs[0]["typical_wait"], jobs[0]["worst_wait"])


def test_no_job_counts_twice(tmp_path):
    state = tmp_path / "state"
    first = learn(state, trace(100, 300))
    before = files(state)
    again = learn(state, trace(100, 300))
    assert counts(again) == (0, 200) and files(state) == before
    assert again.split("\n")[1:] == first.split("\n")[1:], "the score must not rest on the jobs that it is of"
    assert counts(learn(state, trace(150, 200))) == (0, 50) and files(state) == before
    assert counts(learn(state, trace(0, 400))) == (200, 200) and files(state) != before
    assert counts(learn(state, trace(0, 400))) == (0, 400)


def test_jobs_that_were_learned_before_teach_nothing_again(tmp_path, replay):
    """Given again with other waits, they would overturn what is known."""
    state, header = tmp_path / "state", "; Queue: 7 grid\n"
    learn(state, trace(0, 1000, header))
    assert counts(learn(state, trace(0, 1020, header, lambda n: TRUE_WAIT if n >= 930 else 5))) == (20, 1000)
    other = tmp_path / "other"
    learn(other, trace(0, 1000, header))
    learn(other, trace(0, 1020, header))
    expected = typical(*replay, "--state-dir", other)
    assert typical(*replay, "--state-dir", state) == pytest.approx(expected, rel=0.02)


def test_the_jobs_that_runs_have_seen_are_known(tmp_path):
    state = tmp_path / "state"
    for now in NOW - 600, NOW - 300, NOW:
        recording = schedulers.record("sinfo", slow_site(now), tmp_path / str(now))
        typical("--replay", recording, "--state-dir", state)
    assert counts(learn(state, trace(0, 100, f"; UnixStartTime: {NOW - 300 * 100}\n"))) == (98, 2)


def test_an_old_trace_leaves_the_present_alone(tmp_path, replay):
    state = tmp_path / "state"
    typical(*replay, "--state-dir", state)
    before = files(state)
    learn(state, trace(0, 400))
    assert files(state)["watched-jobs"] == before["watched-jobs"]
    assert is_learned(typical(*replay, "--state-dir", state))


def test_the_state_stays_bounded_with_5000_users(tmp_path):
    sizes = []
    for users in 2500, 5000:
        jobs = "".join(f"{n} {6 * n} 30 60 1 -1 -1 1 {60 + n} -1 1 u{n % users} {n % users} -1 7 -1 -1 -1\n"
                       for n in range(10000))
        learn(tmp_path / str(users), "; MaxProcs: 200\n" + jobs)
        sizes.append(sum(map(len, files(tmp_path / str(users)).values())))
    assert sizes[1] < 1.3 * sizes[0] < 300_000


def test_only_the_private_file_grows_with_the_users(tmp_path):
    learn(tmp_path / "one", trace(0, 300, users=1))
    learn(tmp_path / "many", trace(0, 300, users=100))
    one, many = files(tmp_path / "one"), files(tmp_path / "many")
    assert len(one["waits"]) == len(many["waits"]) and len(one["watched-jobs"]) < len(many["watched-jobs"])


def test_the_scores_are_those_of_the_benchmark(tmp_path):
    """Its formulas for the other providers are written apart from glueq's."""
    rng, lines = random.Random(5), ["; MaxProcs: 40\n"]
    for number in range(1, 3025):
        cores = rng.choice([1, 1, 4])
        lines.append(f"{number} {600 * number} {rng.choice([5, 700, 9000])} {rng.randrange(20000)} "
                     f"{cores} -1 -1 {cores} 20000 -1 1 {number % 3} -1 -1 {rng.randrange(2)} -1 -1 -1\n")
    path = write(tmp_path / "trace.swf", "".join(lines))
    said = output("--state-dir", tmp_path / "state", "learn", path)
    rows = {name: (float(factor), int(cover)) for name, factor, cover
            in re.findall(r"^(.+?) +([\d.]+)x +\d+% +(\d+)%$", said, re.MULTILINE)}
    week = wait_score.read_trace(path, warm_up=14 * DAY - 600)
    assert f"last week's {sum(map(len, week.cells.values()))} jobs" in said
    expected = dict(zip(["CREAM", "CREAM of 2012", "OSG GIP", "ARC"], wait_score.score_others(week)))
    for name, options in ("glueq, by queue", ["--vos"]), ("glueq, by job and user", ["--jobs", "--owner"]):
        text = output("backtest", path, "--finished", *options)
        waits = {int(job): (int(ert), int(wrt)) for job, ert, wrt in map(str.split, text.splitlines())}
        expected[name] = wait_score.score(week, lambda job: waits[job.id])
    assert rows.keys() == expected.keys()
    for name, score in expected.items():
        assert rows[name][0] == pytest.approx(math.exp(score.logerr), rel=0.005), name
        assert rows[name][1] == pytest.approx(100 * score.cover, abs=0.6), name


def test_a_failure_leaves_the_state_as_it_was(tmp_path):
    state = tmp_path / "state"
    learn(state, trace(0, 50))
    before = files(state)
    done = glueq("--state-dir", state, "learn", "-", input=trace(50, 400) + "1 2 3\n")
    assert_fails(done, "line 352")
    assert files(state) == before
    # The larger file does not fit, and the smaller must not be left as the new one.
    limit = f"ulimit -f {len(before['waits']) // 1024 - 1}; trap '' XFSZ; exec \"$@\""
    done = run("bash", "-c", limit, "-", GLUEQ, "-c", os.devnull, "--state-dir", state, "learn", "-",
               input=trace(50, 400))
    assert_fails(done, "waits")
    assert files(state) == before


def test_it_shows_progress_and_can_be_killed(tmp_path):
    state = tmp_path / "state"
    learn(state, trace(0, 50))
    before = files(state)
    path = write(tmp_path / "long.swf", trace(50, 100) + trace(3_000_000, 3_000_001))
    ours, theirs = pty.openpty()
    command = [GLUEQ, "-c", os.devnull, "--state-dir", state, "learn", path]
    with subprocess.Popen(command, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b"Replaying 51 jobs: 98%" not in shown:
            shown += os.read(ours, 4096)
        process.kill()
    os.close(ours)
    assert process.returncode == -signal.SIGKILL and files(state) == before


def test_a_damaged_state_is_set_aside(tmp_path):
    (tmp_path / "state").mkdir()
    write(tmp_path / "state/waits", "glueq waits 9\n....")
    done = glueq("--state-dir", tmp_path / "state", "learn", "-", input=trace(0, 50))
    assert done.returncode == 0 and "waits.damaged" in done.stderr
    assert (tmp_path / "state/waits.damaged").read_text() == "glueq waits 9\n...."


@pytest.mark.parametrize("options, words", [
    (["--since", "soon"], "--since needs a date"), (["--since", "28"], "with its unit"),
    (["--since", "2999-01-01"], "not in the past"), (["--since", "1d", "a.swf"], "not for a trace"),
    (["--no-state"], "--state-dir"),
])
def test_wrong_usage_is_refused(tmp_path, replay, options, words):
    assert_fails(glueq(*replay, "--state-dir", tmp_path / "state", "learn", *options), words, status=2)
