"""`pending` and `estimate`: on every recording, and on clusters whose plan is known."""

import json
import re
import shutil

import jsonschema
import pytest

from support import recordings
from support.history import DAY, NEW_YEAR, snapshot
from support.print_slurm import SINFO, SQUEUE
from support.program import DATA, TOP, assert_fails, by_name, glueq, output, write

SCHEMA = jsonschema.Draft7Validator(json.loads((TOP / "schema/plan.schema.json").read_text()))
BUSY = DATA / "slurm/busy"
ACCOUNTED = DATA / "planner/accounted"
RECORDINGS = [path.parent for scheduler in ("slurm", "pbs", "lsf", "sge", "condor")
              for path in sorted((DATA / scheduler).glob("*/commands.tsv"))
              if path.parent.name not in ("big", "big-policy")]
NOW = 1800000000
HOUR = 3600


def ask(recording, *args):
    document = json.loads(output("--replay", recording, *args, "--json"))
    SCHEMA.validate(document)
    return document


def by_id(document):
    return {job["id"]: job for job in document["jobs"]}


def row(number, cores, limit, start="N/A", priority=1, tasks="N/A", reason="Priority"):
    state = "PENDING" if start == "N/A" else "RUNNING"
    times = f"{NOW - 99}|{NOW - 99}|{start}"
    return f"{number}|{tasks}|q|{state}|{cores}|1|{limit}|{times}|{priority}|0|{reason}\n"


@pytest.fixture(name="gap")
def cluster_with_a_gap(tmp_path):
    """8 CPUs, of which 2 are free for the 2h 30s until job 2 takes all."""
    jobs = [row(1, 6, "3:00:00", start=NOW - HOUR + 30), row(2, 8, "1:00:00", priority=9),
            row(3, 1, "5:00:00", priority=8), row(4, 1, "1:00:00", priority=7)]
    nodes = "q|up|1-00:00:00|n/a|6/2/0/8|32000|0|mixed|wn1\n"
    return recordings.make(tmp_path / "gap", [(SQUEUE, "".join(jobs)), (SINFO, nodes)], now=NOW)


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_every_recording_replays(recording):
    published = glueq("--replay", recording, "json")
    shape = ["estimate", "--cores", "2", "--walltime", "20m"]
    if published.returncode != 0:
        assert_fails(glueq("--replay", recording, "pending"))
        assert_fails(glueq("--replay", recording, *shape))
        return
    figures, jobs = json.loads(published.stdout), ask(recording, "pending")["jobs"]
    assert sum(job["tasks"] for job in jobs) == figures["cluster"]["WaitingJobs"]
    table = output("--replay", recording, "pending")
    assert all(job["id"][:10] in table for job in jobs)

    advice = ask(recording, *shape)
    assert by_name(advice["queues"] + advice["refused"]).keys() == by_name(figures["queues"]).keys()
    waits = [queue["typical_wait"] for queue in advice["queues"]]
    assert waits == sorted(waits, key=lambda wait: (wait is None, wait))
    assert output("--replay", recording, *shape).startswith("A job of 2 cores for 20m ")
    for job in jobs[:1] + jobs[-1:]:
        assert ask(recording, "estimate", "--job", job["id"])["job"]["id"] == job["id"]
        assert output("--replay", recording, "estimate", "--job", job["id"]).startswith("Job ")


def test_a_short_job_backfills_and_a_long_one_waits(gap):
    plan = [(job["id"], job["planned_start"] - NOW, job["backfill"]) for job in ask(gap, "pending")["jobs"]]
    assert plan == [("2", 2 * HOUR + 30, False), ("3", 3 * HOUR + 30, False), ("4", 0, True)]
    table = output("--replay", gap, "pending")
    assert re.search(r"^4 .* fits now \*", table, re.M) and re.search(r"^3 .* in 3h  ", table, re.M)
    assert "modelled" not in table


def test_the_hint_names_the_walltime_that_starts_now(gap):
    def queue(cores, walltime):
        return ask(gap, "estimate", "--cores", cores, "--walltime", walltime)["queues"][0]

    # Slurm keeps the room from the full minute on, and the job must end before that.
    assert queue("1", "4h")["walltime_to_start_now"] == 2 * HOUR - 60
    assert (queue("1", "119m")["planned_start"], queue("1", "119m")["walltime_to_start_now"]) == (NOW, None)
    assert queue("2", "4h")["walltime_to_start_now"] is None  # job 4 has one of the two CPUs
    hint = "would start now with a walltime of 1h 59m or less"
    assert hint in output("--replay", gap, "estimate", "--cores", "1", "--walltime", "4:00:00")
    assert hint in output("--replay", gap, "estimate", "--job", "3")
    assert "would start now" not in output("--replay", gap, "estimate", "--job", "2")


def test_queues_say_why_they_would_not_take_a_job(tmp_path):
    config = write(tmp_path / "conf", "[vo atlas]\n[vo cms]\n[queue ops]\nvos = cms\n")
    advice = ask(BUSY, "--config", config, "estimate", "--cores", "4", "--walltime", "2h", "--vo", "atlas")
    assert [(queue["name"], queue["plan"]) for queue in advice["queues"]] == [
        ("long", "planned"), ("paused", "queue_stopped")]
    assert 0 < advice["queues"][0]["typical_wait"] <= advice["queues"][0]["worst_wait"]
    assert {queue["name"]: (queue["refusal"], queue["limit"]) for queue in advice["refused"]} == {
        "closed": ("closed", None), "retiring": ("closed", None), "ops": ("vo", None),
        "short": ("too_long", HOUR)}


@pytest.mark.parametrize("queue, cores, walltime, can_run, words", [
    ("short", "49", "1h", False, "can never run:\n  short can give a job at most 48 cores\n"),
    ("long", "1", "4d", False, "can never run:\n  long allows a walltime of at most 3d\n"),
    ("long", "1", "unlimited", False, "at most 3d"),
    ("long", "60", "1h", True, "too few CPUs that are not down, draining or reserved"),
    ("closed", "1", "1h", True, "would not be accepted now:\n  closed accepts no jobs"),
])
def test_a_job_that_cannot_start_is_told_why(queue, cores, walltime, can_run, words):
    args = ["estimate", "--queue", queue, "--cores", cores, "--walltime", walltime]
    assert words in output("--replay", BUSY, *args)
    advice = ask(BUSY, *args)
    assert advice["can_run"] == can_run
    assert all(queue["typical_wait"] is None for queue in advice["queues"])


def test_a_waiting_job_that_can_never_run_is_told_why():
    awkward = DATA / "slurm/awkward"
    (job,) = [job for job in ask(awkward, "pending")["jobs"] if job["reason"] == "PartitionTimeLimit"]
    args = ["estimate", "--job", job["id"]]
    assert not ask(awkward, *args)["can_run"]
    assert "never, because the walltime is above" in output("--replay", awkward, *args)


def test_a_disabled_queue_is_stopped_and_not_too_small():
    """Grid Engine shows no CPUs for `paused`, which has 2 slots and is disabled; job 22 waits there."""
    recording = DATA / "sge/busy"
    waiting = ask(recording, "estimate", "--job", "22")
    assert (waiting["job"]["plan"], waiting["can_run"]) == ("queue_stopped", True)
    new = ask(recording, "estimate", "--queue", "paused", "--cores", "1", "--walltime", "1h")
    assert (new["queues"][0]["plan"], new["can_run"]) == ("queue_stopped", True)


def test_without_state_the_worst_wait_covers_a_job_that_priority_puts_ahead(tmp_path):
    """By age, job 2 would leave a CPU free for hours. But job 3 goes first, and takes all in an hour."""
    jobs = [row(1, 6, "2:00:00", start=NOW - HOUR), row(2, 7, "9:00:00", priority=1),
            row(3, 8, "5:00:00", priority=9)]
    nodes = "q|up|1-00:00:00|n/a|6/2/0/8|32000|0|mixed|wn1\n"
    recording = recordings.make(tmp_path / "r", [(SQUEUE, "".join(jobs)), (SINFO, nodes)], now=NOW)
    (queue,) = ask(recording, "estimate", "--cores", "1", "--walltime", "2h")["queues"]
    assert queue["planned_start"] == NOW + 6 * HOUR and queue["worst_wait"] >= 6 * HOUR


def test_a_routing_queue_gives_the_wait_of_a_destination_that_takes_the_job():
    """`grid` routes to `short`, which has 9 CPUs free but allows 2 hours, and to `long`, which has 8."""
    advice = ask(DATA / "pbs/openpbs-busy", "estimate", "--cores", "9", "--walltime", "30h")
    queues = by_name(advice["queues"])
    assert {**queues["grid"], "name": "long", "walltime_to_start_now": None} == queues["long"]
    # It would start in `short`, if it ended before the top job that is due 1 h 59 min from now.
    assert queues["grid"]["walltime_to_start_now"] == 119 * 60


def test_slurms_parts_of_priority_are_shown():
    document = ask(ACCOUNTED, "pending")
    listed = [line.split() for line in (ACCOUNTED / "04-sprio.txt").read_text().splitlines()[1:]]
    assert [[job["priority"], job["age"], job["fairshare"]] for job in document["jobs"][:-1]] == [
        [int(cells[column]) for column in (3, 5, 7)] for cells in listed]
    assert document["jobs"][-1]["id"] == "1005_4" and document["jobs"][-1]["age"] is None
    assert [(row["user"], row["share"], row["use"]) for row in document["fair_shares"]] == [
        ("atlas001", 0.6, 0.25), ("cms001", 0.2, 0.75)]
    assert re.search(r"^cms001 in cms +20.0% +75.0% +0.074$", output("--replay", ACCOUNTED, "pending"), re.M)


def test_columns_that_a_later_sprio_adds_may_be_blank(tmp_path):
    changed = recordings.copy(ACCOUNTED, tmp_path / "changed")
    heading, *lines = (changed / "04-sprio.txt").read_text().splitlines(keepends=True)
    widened = [heading[:34] + "  ACCOUNT" + heading[34:]]
    widened += [line[:34] + " " * 9 + line[34:] for line in lines]
    write(changed / "04-sprio.txt", "".join(widened))
    assert ask(changed, "pending") == ask(ACCOUNTED, "pending")


@pytest.mark.parametrize("code, warns", [
    (None, False),
    ("echo 'You are not running a supported priority plugin' >&2; exit 1", False),
    ("echo 'Unable to contact slurm controller' >&2; exit 1", True),
])
def test_without_sprio_the_parts_are_unknown(tmp_path, code, warns):
    source = DATA / "slurm-policy/priorities"
    commands = recordings.stand_ins(source, tmp_path, lambda argv, _: argv[0] == "sprio" and code)
    if not code:
        (commands / "sprio").unlink()
    done = glueq("--backend", "slurm", "pending", "--json", env={"PATH": str(commands)})
    assert done.returncode == 0 and ("Unable to contact" in done.stderr) == warns == bool(done.stderr)
    first = json.loads(done.stdout)["jobs"][0]
    assert (first["state"], first["age"], first["fairshare"]) == ("queued", None, None)


def test_filters_choose_rows_and_leave_the_plan():
    everything = by_id(ask(ACCOUNTED, "--config", DATA / "demo.conf", "pending"))
    for option in (["--user", "cms001"], ["--vo", "cms"]):
        chosen = ask(ACCOUNTED, "--config", DATA / "demo.conf", "pending", *option)
        assert by_id(chosen) == {name: job for name, job in everything.items() if name != "1004"}
        assert [share["user"] for share in chosen["fair_shares"]] == ["cms001"]
    assert {"1021", "1023"} <= by_id(ask(BUSY, "pending", "--queue", "long")).keys()
    assert "1019" not in by_id(ask(BUSY, "pending", "--queue", "long"))
    assert output("--replay", ACCOUNTED, "pending", "--user", "nobody") == "No such job is waiting.\n"


def test_an_arrays_tasks_start_in_turn():
    # Three nodes take three tasks of two hours at a time; task 4 is held.
    first = ask(ACCOUNTED, "estimate", "--job", "1005")["job"]["planned_start"]
    starts = [ask(ACCOUNTED, "estimate", "--job", f"1005_{task}")["job"]["planned_start"]
              for task in range(1, 11)]
    assert [start and (start - first) // HOUR for start in starts] == [0, 0, 0, None, 2, 2, 2, 4, 4, 4]
    assert "is held" in output("--replay", ACCOUNTED, "estimate", "--job", "1005_4")
    assert "is running" in output("--replay", ACCOUNTED, "estimate", "--job", "1001")
    assert ask(ACCOUNTED, "estimate", "--job", "1001")["job"]["state"] == "running"
    assert_fails(glueq("--replay", ACCOUNTED, "estimate", "--job", "1005_11"), "no job '1005_11'")


@pytest.mark.parametrize("recording, typed, state", [
    ("pbs/openpbs-busy", "10[8].server.example.org", "queued"),
    ("pbs/torque-busy", "25[2]", "held"),
    ("lsf/volclava-busy", "4[5]", "queued"),
    ("lsf/volclava-busy", "4[1]", "running"),
    ("sge/busy", "21.10", "queued"),
    ("condor/busy", "18.1", "held"),
])
def test_tasks_are_found_by_each_schedulers_names(recording, typed, state):
    assert ask(DATA / recording, "estimate", "--job", typed)["job"]["state"] == state


def test_a_million_tasks_are_planned(tmp_path):
    jobs = row(1, 1, "1:00", priority=2, tasks="1-1000000") + row(2, 8, "1:00")
    nodes = "q|up|1:00:00|n/a|0/8/0/8|32000|0|idle|wn1\n"
    made = recordings.make(tmp_path / "made", [(SQUEUE, jobs), (SINFO, nodes)], now=NOW)
    assert by_id(ask(made, "pending"))["2"]["planned_start"] == NOW + 125000 * 60
    assert ask(made, "estimate", "--job", "1_1000000")["job"]["planned_start"] == NOW + 124999 * 60


def test_all_of_50000_jobs_are_planned():
    jobs = json.loads(output("--replay", DATA / "slurm/big", "pending", "--json"))["jobs"]
    assert len(jobs) == 50000
    assert all((job["plan"] == "planned") == (job["state"] != "held") for job in jobs)
    assert [job["priority"] for job in jobs] == sorted((job["priority"] for job in jobs), reverse=True)


def test_modelled_priorities_are_labelled(tmp_path):
    busy = DATA / "pbs/torque-busy"
    assert ask(busy, "pending")["priorities"] == "scheduler"
    model = ("--config", write(tmp_path / "conf", "[priority]\nalways_model = yes\n"))
    document = ask(busy, *model, "pending")
    assert document["priorities"] == "modelled"
    assert all(job["priority"] == pytest.approx(job["age"] + job["fairshare"]) for job in document["jobs"])
    table = output(*model, "--replay", busy, "pending")
    assert len(re.findall(r" ~\d", table)) == len(document["jobs"]) and "\n~ modelled" in table
    assert ", modelled" in output(*model, "--replay", busy, "estimate", "--job", "17")


def test_past_use_comes_from_the_history_and_decays(tmp_path):
    settings = "[history]\ngap = 2d\n[priority]\nalways_model = yes\nhalf_life = 1d\n"
    config = write(tmp_path / "conf", settings + "[vo atlas]\n[vo cms]\n")
    swapped = write(tmp_path / "swapped", settings + "[vo atlas]\ngroups = cms\n[vo cms]\ngroups = atlas\n")
    for day, chosen in enumerate([config, swapped]):
        assert snapshot(tmp_path / "state", "busy", NEW_YEAR + day * DAY, chosen).returncode == 0
    today = recordings.copy(ACCOUNTED, tmp_path / "today")
    recordings.set_time(today, NEW_YEAR + 2 * DAY)
    shutil.copy(BUSY / "accounts.tsv", today)
    # The history is read for the queues that there are now.
    for name in ("01-squeue.txt", "02-sinfo.txt"):
        recordings.edit(today / name, "batch|", "long|")
    shares = ask(today, "--config", config, "--state-dir", tmp_path / "state", "pending")["fair_shares"]
    # In `long`, group atlas holds 12 cores and cms 19. The first day counts half as much as the second.
    atlas, cms = 12 / 2 + 19, 19 / 2 + 12
    assert {share["group"]: share["use"] for share in shares} == pytest.approx(
        {"atlas": atlas / (atlas + cms), "cms": cms / (atlas + cms)}, abs=1e-3)
    (tmp_path / "state/use.cache").unlink()
    uncached = ask(today, "--config", config, "--state-dir", tmp_path / "state", "pending")
    assert uncached["fair_shares"] == shares


def test_a_reason_cannot_steer_the_terminal(tmp_path):
    nodes = "q|up|1:00:00|n/a|0/8/0/8|32000|0|idle|wn1\n"
    job = row(1, 1, "1:00", reason="a\x1b[2Jb")
    made = recordings.make(tmp_path / "made", [(SQUEUE, job), (SINFO, nodes)])
    for args in (["pending"], ["estimate", "--job", "1"]):
        assert r"a\x1b[2jb" in output("--replay", made, *args).lower()


@pytest.mark.parametrize("args, words, status", [
    (["estimate", "--memory", "G"], "--memory: expected megabytes", 2),
    (["estimate", "--gpus", "a100"], "--gpus: expected a number of GPUs", 2),
    (["estimate", "--gpus", "1:a100"], "--gpus: no node has GPUs of type 'a100'", 2),
    (["estimate", "--user", "nosuchuser"], "--user: there is no user 'nosuchuser'", 2),
    (["estimate", "--cores", "0", "--walltime", "1h"], "--cores", 2),
    (["estimate", "--cores", "1", "--walltime", "1:30"], "found '1:30'", 2),
    (["estimate", "--job", "1019", "--cores", "1"], "does not go with", 2),
    (["estimate", "--cores", "1", "--walltime", "1h", "--queue", "ops"], "not published", 2),
    (["estimate", "--job", "7"], "no job '7'", 1),
    (["pending", "--queue", "shrot"], "the nearest is 'short'", 2),
    (["pending", "--vo", "atlsa"], "the nearest is 'atlas'", 2),
    (["pending", "--user", "cms001"], "no user names", 1),
])
def test_wrong_questions_get_clear_errors(args, words, status):
    assert_fails(glueq("--config", DATA / "demo.conf", "--replay", BUSY, *args), words, status=status)


def test_a_long_list_is_whole_and_in_line():
    heading, *rows = output("--replay", DATA / "slurm/big-policy", "pending").split("\n\n")[0].splitlines()
    assert len({row.split()[0] for row in rows}) == len(rows) == 50000
    reason, cores = heading.index("REASON"), heading.index("CORES") + len("CORES")
    assert all(re.fullmatch(r"\d ", row[cores - 1:cores + 1]) for row in rows)
    assert {row[reason:reason + 4] for row in rows} == {"", "Prio", "JobH", "Begi", "Node", "Reso"}


def test_slots_beside_a_later_start_are_explained():
    """BUSY lacks the nodes that backfill keeps, and a wide job waits for the free CPUs of `long`."""
    note = "own plan is not known"
    assert note in output("--replay", BUSY, "estimate", "--queue", "long")
    assert note not in output("--replay", DATA / "slurm/idle", "estimate")
    assert note not in output("--replay", DATA / "slurm-policy/backfill", "estimate")
