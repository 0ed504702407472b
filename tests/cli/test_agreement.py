"""The published figures, `estimate` and `pending` give one answer to what can start."""

import json

import pytest

from support import print_pbs as pbs, recordings
from support.program import DATA, assert_fails, by_name, glueq, output, write

NOW = 1800000000
HOUR, DAY = 3600, 86400


def job(state, cores=1, walltime="02:00:00", **more):
    times = {"qtime": pbs.local_time(NOW - 60), "etime": pbs.local_time(NOW - 60)}
    if state == "R":
        times["stime"] = pbs.local_time(NOW - 60)
    limit = {"Resource_List.walltime": walltime} if walltime else {}
    return {"Job_Owner": "ann@ce", "euser": "ann", "egroup": "cms", "job_state": state, "queue": "q",
            "substate": 10, "Resource_List.ncpus": cores, **limit, **times, **more}


class Site:
    """An OpenPBS with one node of 8 CPUs and 16 GB, the queue `q` and the VO `cms`."""

    def __init__(self, directory, jobs=(), queues=None, server=None, config=""):
        used = sum(one["Resource_List.ncpus"] for one in jobs if one["job_state"] == "R")
        node = {"Mom": "n", "state": "free", "resources_available.ncpus": 8, "resources_assigned.ncpus": used,
                "resources_available.mem": "16gb", "resources_assigned.mem": "0kb"}
        queues = {name: {"queue_type": "Execution", "enabled": True, "started": True, **more}
                  for name, more in (queues or {"q": {}}).items()}
        recording = recordings.make(directory / "recording", [
            (pbs.VERSION, "pbs_version = 2022.1.7\n"),
            (pbs.QUEUES, pbs.text("Queue: ", queues.items())),
            (pbs.SERVER, pbs.text("Server: ", [("ce", {"query_other_jobs": True, **(server or {})})])),
            (pbs.JOBS, pbs.text("Job Id: ", [(f"{number}.ce", one) for number, one in enumerate(jobs)])),
            (pbs.NODES, pbs.text("", [("n", node)], indent=5)),
        ], now=NOW)
        self.options = ["--config", write(directory / "conf", "[vo cms]\n" + config), "--replay", recording]

    def published(self, queue="q"):
        return by_name(json.loads(output(*self.options, "json"))["queues"])[queue]["vos"][0]

    def estimate(self, *options, queue="q"):
        answer = json.loads(output(*self.options, "estimate", "--json", "--vo", "cms", *options))
        return by_name(answer["queues"] + answer["refused"])[queue]

    def assert_agrees(self, queue="q"):
        figures, row = self.published(queue), self.estimate(queue=queue)
        assert row["starts_now"] == figures["FreeJobSlots"]
        assert row["typical_wait"] == figures["EstimatedResponseTime"]
        assert row["worst_wait"] == figures["WorstResponseTime"]
        return row


@pytest.mark.parametrize("where", ["queue", "server"])
@pytest.mark.parametrize("limit", ["[g:cms=2]", "[u:PBS_GENERIC=2]", "[o:PBS_ALL=2]"])
def test_at_a_run_limit_a_job_is_planned_when_one_ends(tmp_path, where, limit):
    limits = {"queues": {"q": {"max_run": limit}}} if where == "queue" else {"server": {"max_run": limit}}
    row = Site(tmp_path, [job("R"), job("R", walltime="05:00:00")], **limits).assert_agrees()
    assert (row["starts_now"], row["limited_by"]) == (0, "limit")
    assert row["typical_wait"] >= 60 and row["planned_start"] == NOW - 60 + 2 * HOUR


@pytest.mark.parametrize("limits", [
    {"queues": {"q": {"max_queued": "[o:PBS_ALL=3]"}}},
    {"server": {"max_queued": "[o:PBS_ALL=3]"}},
    {"config": "[queue q]\nMaxWaitingJobs = 2"},
])
def test_a_queue_at_exactly_its_limit_is_full_and_has_no_slots(tmp_path, limits):
    (tmp_path / "below").mkdir()
    assert Site(tmp_path / "below", [job("R"), job("H")], **limits).assert_agrees()["starts_now"] > 0
    site = Site(tmp_path, [job("R"), job("H"), job("H")], **limits)
    assert site.published()["FreeJobSlots"] == 0 and site.published()["EstimatedResponseTime"] >= 60
    assert site.estimate()["refusal"] == "full"


def test_cpus_that_the_configuration_takes_away_are_not_planned_on(tmp_path):
    row = Site(tmp_path, [job("R")], config="[queue q]\nFreeCPUs = 0").assert_agrees()
    assert row["starts_now"] == 0 and row["planned_start"] == NOW - 60 + 2 * HOUR


def test_a_routing_queue_has_the_slots_and_waits_of_its_destination(tmp_path):
    queues = {"q": {}, "entry": {"queue_type": "Route", "route_destinations": "q"}}
    row = Site(tmp_path, [job("R", cores=3)], queues).assert_agrees("entry")
    assert (row["starts_now"], row["planned_start"]) == (5, NOW) and row["typical_wait"] < 60


def test_the_backlog_of_a_draining_queue_still_delays_others(tmp_path):
    jobs = [job("R", cores=8), *[job("Q", cores=8, queue="old")] * 20]
    row = Site(tmp_path, jobs, {"q": {}, "old": {"enabled": False}}).assert_agrees()
    assert row["planned_start"] == NOW - 60 + 21 * 2 * HOUR and row["typical_wait"] > 600


def test_a_start_days_away_has_no_typical_wait_of_seconds():
    answer = output("--replay", DATA / "slurm/busy", "estimate", "--json", "--cores", "1", "--walltime", "3d")
    answer = json.loads(answer)
    row = by_name(answer["queues"])["long"]
    assert row["planned_start"] - answer["time"] > 2 * DAY and row["typical_wait"] > 600


def test_the_default_job_is_the_vos_before_the_queues(tmp_path):
    config = "job_walltime = 2h\n[queue q]\njob_walltime = 9h\nMaxWallTime = 8h"
    site = Site(tmp_path, config=config)
    assert site.assert_agrees()["starts_now"] == 8
    assert site.estimate("--walltime", "9h")["refusal"] == "too_long"
    refused = site.estimate("--memory", "17G")
    assert (refused["refusal"], refused["limit"]) == ("too_large", 16384)


def test_estimate_answers_for_one_user(tmp_path):
    jobs = [job("R"), job("R"), job("R", euser="bob", Job_Owner="bob@ce")]
    site = Site(tmp_path, jobs, {"q": {"max_run": "[u:PBS_GENERIC=3]"}}, config="[vo atlas]\n")
    assert [site.estimate("--user", user)["starts_now"] for user in ("ann", "bob")] == [1, 2]
    assert site.published()["FreeJobSlots"] == 2
    done = glueq(*site.options, "estimate", "--user", "ann", "--vo", "atlas")
    assert_fails(done, "--user: 'ann' is no member of the VO atlas", status=2)


def test_check_says_what_limits_each_vo(tmp_path):
    site = Site(tmp_path, [job("R")], config="max_running_cores = 3\n[vo atlas]\n")
    said = glueq(*site.options, "check").stdout
    assert "q gives cms 2 slots: it is bound by the VO's limit of 3 cores (max_running_cores)" in said
    assert "q gives atlas 7 slots: it runs out of CPUs" in said


@pytest.mark.parametrize("line, words", [
    ("job_memory = GB", "expected megabytes"), ("job_memory = 0", "expected megabytes"),
    ("job_walltime = soon", "expected a time"), ("job_gpus = a100", "expected a number of GPUs"),
    ("job_gpus = 1:", "expected a number of GPUs"), ("issuers = atlas", "expected a URL"),
    ("max_running_cores = many", "expected"),
])
def test_a_bad_value_names_its_key(tmp_path, line, words):
    assert_fails(glueq(*Site(tmp_path, config=line).options, "json"), line.split()[0], words, status=2)


def test_a_gpu_type_that_no_node_has_is_named(tmp_path):
    site = Site(tmp_path, config="job_gpus = 1:a100")
    assert "[vo cms] job_gpus: no node has GPUs of type 'a100'" in glueq(*site.options, "json").stderr
    assert site.published()["FreeJobSlots"] == 0


def test_jobs_without_a_limit_last_as_long_in_the_figures_as_in_the_plan(tmp_path):
    site = Site(tmp_path, [job("R", cores=8, walltime=None)], config="[priority]\nassumed_walltime = 2d")
    row = site.assert_agrees()
    assert row["planned_start"] == NOW - 60 + 2 * DAY and row["worst_wait"] >= DAY


def test_one_job_of_a_day_that_fills_the_cluster(tmp_path):
    site = Site(tmp_path, [job("R", cores=8, walltime="24:00:00")])
    row = site.assert_agrees()
    assert row == site.estimate("--cores", "1")
    assert row["worst_wait"] >= row["planned_start"] - NOW == DAY - 60
