"""Slurm: real recordings against their truth, and the shapes that other versions print."""

import json

import pytest

from support import recordings, truth
from support.print_slurm import SINFO, SQUEUE
from support.program import DATA, assert_fails, by_name, figures, glueq, write

SLURM = DATA / "slurm"
BUSY = SLURM / "busy"
IDLE_ROW = "q|up|1:00:00|n/a|0/8/0/8|32000|0|idle|wn1\n"


def job(state="PENDING", tasks="N/A", cpus=1, eligible=1799999000, reason="Priority", limit="55:00"):
    return f"7|{tasks}|q|{state}|{cpus}|1|{limit}|1799999000|{eligible}|N/A|55|100|{reason}\n"


def replay(tmp_path, squeue="", sinfo=IDLE_ROW, more=()):
    made = recordings.make(tmp_path / "made", [(SQUEUE, squeue), (SINFO, sinfo), *more])
    return glueq("--replay", made, "json")


def only_queue(done):
    assert done.returncode == 0, done.stderr
    (queue,) = json.loads(done.stdout)["queues"]
    return queue


@pytest.mark.parametrize("scenario", ["idle", "busy", "awkward", "big", "big-policy", "down", "busy-24.11"])
def test_recording_gives_its_truth(scenario):
    truth.assert_true(SLURM / scenario / "truth.tsv", lambda form: glueq("--replay", SLURM / scenario, form))


def test_more_kinds_of_job_than_are_kept_at_once(tmp_path):
    rows = "".join(job(cpus=cpus) for cpus in range(1, 5001))
    queue = only_queue(replay(tmp_path, rows * 2))
    assert (queue["QueuedJobs"], queue["QueuedCores"]) == (10000, 5000 * 5001)


def test_cluster_counts_shared_nodes_and_jobs_once():
    # From the scenarios in about.txt: 5 of busy's waiting jobs are in two queues.
    cluster = figures("--replay", BUSY)["cluster"]
    expected = {
        "RunningJobs": 13, "WaitingJobs": 62 - 5, "CapacityCPUs": 88, "TotalCPUs": 67, "FreeCPUs": 12,
        "BusyNodes": 3, "FreeNodes": 3, "IdleNodes": 1, "DownNodes": 1, "OfflineNodes": 2,
        "ArrayParents": 5, "FinishedJobs": None,
    }
    assert {name: cluster[name] for name in expected} == expected
    assert figures("--replay", SLURM / "awkward")["cluster"]["FreeCPUs"] == 4 + 4 + 4 + 180


def test_partly_overlapping_rows_without_scontrol_leave_the_cluster_unknown(tmp_path):
    rows = "a|up|1:00|n/a|8/8/0/16|9|0|mixed|n[1-2]\nb|up|1:00|n/a|5/11/0/16|9|0|mixed|n[2-3]\n"
    done = replay(tmp_path, job("RUNNING", cpus=10), rows)
    document = json.loads(done.stdout)
    assert [queue["FreeCPUs"] for queue in document["queues"]] == [8, 11]
    assert (document["cluster"]["FreeCPUs"], document["cluster"]["TotalCPUs"]) == (None, 24)
    assert "scontrol" in done.stderr


def test_finished_jobs_are_counted_on_request(tmp_path):
    config = write(tmp_path / "conf", "[scheduler]\nfinished_jobs = yes\n")
    assert figures("-c", config, "--replay", BUSY)["cluster"]["FinishedJobs"] == 2
    truth.assert_true(BUSY / "truth.tsv", lambda form: glueq("-c", config, "--replay", BUSY, form))


def test_held_tasks_merged_by_23_02_keep_the_total(tmp_path):
    copy = recordings.copy(SLURM / "awkward", tmp_path / "copy")
    (copy / "squeue-merged-arrays.txt").replace(copy / "squeue.txt")
    grid = by_name(figures("--replay", copy)["queues"])["grid"]
    assert str(grid["WaitingJobs"]) == truth.read_truth(copy / "truth.tsv")["grid"]["WaitingJobs"]


@pytest.mark.parametrize("row, figure, count", [
    *((job(state), "RunningJobs", 1) for state in ("CONFIGURING", "RESIZING", "SIGNALING")),
    (job("STAGE_OUT"), "ExitingJobs", 1),
    (job("STOPPED"), "SuspendedJobs", 1),
    *((job(state), "HeldJobs", 1) for state in ("REQUEUE_HOLD", "RESV_DEL_HOLD")),
    *((job(state), "OtherJobs", 1) for state in ("REQUEUED", "REQUEUE_FED", "EXPEDITING")),
    *((job(state), "TotalJobs", 0) for state in ("TIMEOUT", "OUT_OF_MEMORY", "PREEMPTED", "REVOKED")),
    (job(tasks="0-999999%5", cpus=2), "QueuedCores", 2000000),
    (job(reason="a|b, c", limit="NOT_SET"), "QueuedJobs", 1),
    (job(eligible=1800000001, reason="None"), "QueuedJobs", 1),
    (job(eligible=1800000001, reason="BeginTime"), "DeferredJobs", 1),
    (job(eligible="Unknown"), "QueuedJobs", 1),
    # What 22.05 prints after sbatch -n 2000000000 -c 60000, and after an absurd --begin.
    (job(cpus=2908717056), "QueuedJobs", 1),
    (job(tasks="0-4000000", cpus=9000000), "QueuedJobs", 4000001),
    *((job(eligible=time, reason="BeginTime"), "DeferredJobs", 1) for time in (2461135924250200, -1, "None")),
    (job(reason="burst_buffer/lua: slurm_bb_data_in: no file\n  in line 3\n") + job(), "QueuedJobs", 2),
])
def test_job_rows(tmp_path, row, figure, count):
    done = replay(tmp_path, row)
    assert (only_queue(done)[figure], done.stderr) == (count, "")


@pytest.mark.parametrize("detail, start, plan", [
    ("UnavailableNodes:wn2", "N/A", "request_unmet"),
    ("UnavailableNodes:wn2", 1800000600, "planned"),  # backfill has found it a place
    ("May be reserved for other job", "N/A", "planned"),
])
def test_unavailable_nodes_may_be_only_busy(tmp_path, detail, start, plan):
    row = job(reason=f"ReqNodeNotAvail, {detail}").replace("|N/A|55|", f"|{start}|55|")
    made = recordings.make(tmp_path / "made", [(SQUEUE, row), (SINFO, IDLE_ROW)])
    assert json.loads(glueq("--replay", made, "pending", "--json").stdout)["jobs"][0]["plan"] == plan


def test_unknown_job_state_counts_as_other_with_one_warning(tmp_path):
    done = replay(tmp_path, job("DOZING") * 3)
    assert only_queue(done)["OtherJobs"] == 3
    assert done.stderr.count("DOZING") == 1


@pytest.mark.parametrize("state, total, free", [
    ("idle+cloud+powered_down", 8, 8), ("idle+powering_up", 8, 8), ("idle+external", 8, 8),
    ("idle+powering_down", 8, 0), ("idle+blocked", 8, 0), ("idle+drain+invalid_reg", 0, 0),
    ("idle+not_responding", 0, 0), ("future", 0, 0), ("unknown", 0, 0),
    ("idle+cloud+not_responding+powering_up", 8, 8), ("down+not_responding+powered_down", 0, 0),
    ("idle+newflag", 8, 8), ("newstate", 0, 0),
])
def test_node_states(tmp_path, state, total, free):
    done = replay(tmp_path, sinfo=IDLE_ROW.replace("idle", state))
    queue = only_queue(done)
    assert (queue["TotalCPUs"], queue["FreeCPUs"]) == (total, free)
    assert ("new" in done.stderr) == ("new" in state)


@pytest.mark.parametrize("row, free, kind", [
    ("3/1/0/4|16000|3000|allocated", 0, "Busy"),  # CoreSpecCount=1
    ("1/3/0/4|1|1|mixed", 0, "Free"),  # no RealMemory, and the job has all of it
    ("1/3/0/4|1|0|mixed", 3, "Free"),  # the same under CR_Core
])
def test_idle_cpus_that_no_job_can_use(tmp_path, row, free, kind):
    done = replay(tmp_path, job("RUNNING", cpus=row[0]), f"q|up|1:00:00|n/a|{row}|wn1\n")
    cluster = json.loads(done.stdout)["cluster"]
    assert (only_queue(done)["FreeCPUs"], cluster["FreeCPUs"], cluster[f"{kind}Nodes"]) == (free, free, 1)


@pytest.mark.parametrize("state, total, free", [
    ("mixed", 8, 6), ("mixed~", 8, 6), ("mixed*", 0, 0), ("draining", 2, 0), ("mixed$", 8, 0),
    ("completing", 8, 0), ("failing", 2, 0), ("down*", 0, 0),
])
def test_20_11_is_asked_for_long_states(tmp_path, state, total, free):
    row = "q|up|1:00:00|n/a|2/6/0/8|32000|0|{}|wn1\n"
    refusal = (0, row.format(""), "sinfo: error: Invalid job format specification: StateComplete\n")
    old = [word.replace("StateComplete", "StateLong") for word in SINFO]
    queue = only_queue(replay(tmp_path, job("RUNNING", cpus=2), refusal, [(old, row.format(state))]))
    assert (queue["TotalCPUs"], queue["FreeCPUs"]) == (total, free)


@pytest.mark.parametrize("squeue, sinfo, words", [
    (job() + job()[:30], IDLE_ROW, ["squeue", "cut in the middle of line 2"]),
    (job() + job()[:-3], IDLE_ROW, ["squeue", "cut"]),
    (job(cpus="many"), IDLE_ROW, ["line 1", "CPU count 'many'"]),
    (job(tasks="1,4,9,..."), IDLE_ROW, ["array tasks"]),
    (job(state=""), IDLE_ROW, ["no state"]),
    ("Welcome!\n" + job(), IDLE_ROW, ["line 1", "Welcome!"]),
    ("", "", ["sinfo", "no partition"]),
    ("", IDLE_ROW.replace("wn1", "wn[1-999999999]"), ["limit of 1000000 nodes"]),
    ((1, "", "slurm_load_jobs error: Socket timed out\n"), IDLE_ROW, ["status 1", "Socket timed out"]),
])
def test_unreadable_answers_fail(tmp_path, squeue, sinfo, words):
    assert_fails(replay(tmp_path, squeue, sinfo), *words)


@pytest.mark.parametrize("visible, private, hidden", [
    (0, "none", True), (0, "jobs", True), (4, "accounts,jobs", True), (4, "none", False), (8, "jobs", False),
])
def test_cpus_in_use_reveal_hidden_jobs(tmp_path, visible, private, hidden):
    done = replay(
        tmp_path, job("RUNNING") * visible, "q|up|1:00|n/a|8/0/0/8|9|0|allocated|wn1\n",
        [(["scontrol", "show", "config"], f"PrivateData             = {private}\n")])
    if hidden:
        assert_fails(done, "PrivateData")
    else:
        assert only_queue(done)["RunningJobs"] == visible


def test_jobs_that_started_between_the_commands_are_no_failure(tmp_path):
    def empty_at_first(argv, output):
        if argv == SQUEUE:
            return f"if [ -e {tmp_path}/asked ]; then cat {output}; else : >{tmp_path}/asked; fi"

    env = {"PATH": str(recordings.stand_ins(BUSY, tmp_path / "bin", empty_at_first))}
    assert glueq("record", tmp_path / "recording", env=env).returncode == 0
    assert (tmp_path / "asked").exists()
    assert figures("--replay", tmp_path / "recording")["cluster"]["RunningJobs"] == 13


def test_variables_that_change_the_output_are_removed(tmp_path):
    def show(argv, output):
        return f"env >{tmp_path}/env; cat {output}" if argv == SQUEUE else None

    path = recordings.stand_ins(BUSY, tmp_path / "bin", show)
    config = write(tmp_path / "conf", f"[scheduler]\npath = {path}\n[environment]\nsite_root = /a b\n")
    inherited = {"SQUEUE_USERS": "x", "SLURM_CLUSTERS": "x", "LANG": "de_DE", "SLURM_CONF": "/kept"}
    figures("-c", config, env={**inherited, "PATH": "/nonexistent", "SLURM_TIME_FORMAT": "relative"})
    seen = dict(line.partition("=")[::2] for line in (tmp_path / "env").read_text().splitlines())
    assert seen.keys() & inherited.keys() == {"SLURM_CONF"}
    wanted = {"LC_ALL": "C", "TZ": "UTC0", "SLURM_TIME_FORMAT": "%s", "SITE_ROOT": "/a b"}
    assert {name: seen[name] for name in wanted} == wanted
