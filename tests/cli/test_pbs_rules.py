"""Small made-up answers: value shapes of real sites, public bug reports, and rules in PBS's source."""

import json

import pytest

from support import print_pbs as pbs, print_torque as torque
from support.pbs_server import NOW, Server, assert_has, job, vnode
from support.program import assert_fails, output


@pytest.fixture
def server(tmp_path):
    return Server(tmp_path)


def cpus_of(got):
    return {name: queue["TotalCPUs"] for name, queue in got.items() if name != "cluster"}


@pytest.mark.parametrize("letter, figure", [
    ("U", "SuspendedJobs"), ("T", "TransitioningJobs"), ("T", "OtherJobs"), ("Z", "OtherJobs"),
])
def test_rare_job_states(server, letter, figure):
    got = server.openpbs({"1.ce": job(letter), "2.ce": job("M", queue="q@other"), "3": job("F")})
    assert_has(got["cluster"], TotalJobs=1, **{figure: 1})
    assert ("unknown state" in server.done.stderr) == (letter == "Z")


@pytest.mark.parametrize("request_, cores", [
    ({}, 1),
    ({"R_nodes": "3"}, 3),
    ({"R_nodes": "2:ppn=9:gpus=1:default"}, 18),
    ({"R_nodes": "2:skylake:ppn=36"}, 72),
    ({"R_nodes": "2:gpus=4"}, 2),
    ({"R_nodes": "r1i2n03:ppn=4+7up:ppn=2+2"}, 8),
    ({"R_nodes": "2:ppn=4#shared"}, 8),
    ({"R_nodes": "2:ppn=8", "R_ncpus": 1}, 16),
    ({"R_nodes": "1", "R_procs": 24}, 24),
    ({"L_Request": "-L tasks=1:lprocs=14:place=numanode=1:memory=700GB"}, 14),
    ({"L_Request": "-L tasks=2:lprocs=3 -L tasks=4"}, 10),
    ({"R_nodes": "2", "exec_host": "old/0-7"}, 2),
    ({"R_procs": "-5", "R_nodes": "::+"}, 1),
    ({"R_nodes": "99999999999:ppn=99999999999"}, 10000000),
])
def test_torque_requests(server, request_, cores):
    assert_has(server.torque({"1.ce": job(**request_)})["q"], QueuedJobs=1, QueuedCores=cores)


@pytest.mark.parametrize("hosts, cores", [
    ("a/0+a/1+b/0", 3), ("tier2-p-1/0-13", 14), ("a/0-2+b/20,23-33", 15), ("a/0-1,3,5-6,9", 6),
])
def test_torque_running_cores(server, hosts, cores):
    assert server.torque({"543984": job("R", exec_host=hosts, R_nodes="1")})["q"]["RunningCores"] == cores


@pytest.mark.parametrize("node, total, free, kind", [
    ({"jobs": "0/1.ce.example-site.org, 1/1.ce.example-site.org"}, 8, 6, "Free"),
    ({"jobs": "4-6/1.ce,0,2-3/2[7].ce"}, 8, 2, "Free"),
    ({"state": "busy", "jobs": "0/1.ce"}, 8, 0, "Free"),
    ({"state": "job-exclusive,busy", "jobs": "0-7/1.ce"}, 8, 0, "Busy"),
    ({"state": "down", "status": "state=free,ncpus=8"}, 0, 0, "Down"),
    ({"status": "message=ERROR: a, b,physmem=x,ncpus=64", "gpus": 4, "note": "a\nb"}, 8, 8, "Idle"),
    ({"power_state": "Hibernate"}, 0, 0, "Down"),
])
def test_torque_nodes(server, node, total, free, kind):
    got = server.torque(nodes={"n": {"state": "free", "np": 8, **node}})
    assert_has(got["cluster"], CapacityCPUs=8, TotalCPUs=total, FreeCPUs=free, **{f"{kind}Nodes": 1})


@pytest.mark.parametrize("state, used, total, kind", [
    ("resv-exclusive", 8, 8, "Busy"), ("resv-exclusive", 0, 8, "Idle"), ("job-excl-busy", 8, 8, "Busy"),
    ("down,job-busy", 8, 0, "Busy"), ("free", 9, 8, "Busy"),
    ("provisioning", 0, 0, "Offline"), ("wait-provisioning", 2, 2, "Offline"),
    ("maintenance", 0, 0, "Offline"), ("Stale", 2, 0, "Other"), ("unresolvable", 0, 0, "Other"),
    ("sleep", 0, 0, "Other"), ("molten", 3, 3, "Other"),
])
def test_openpbs_nodes_that_offer_nothing(server, state, used, total, kind):
    got = server.openpbs(nodes={"n": vnode(8, used, state)})
    assert_has(got["cluster"], CapacityCPUs=8, TotalCPUs=total, FreeCPUs=0, **{f"{kind}Nodes": 1})
    assert ("unknown state" in server.done.stderr) == (state == "molten")


def test_cpus_that_vnodes_share_count_once(server):
    got = server.openpbs(nodes={"a": vnode(8, 2), "b": vnode("@a", "@a"), "c": vnode(None)})
    assert_has(got["q"], TotalCPUs=8, FreeCPUs=6)


def test_openpbs_queues_choose_nodes(server):
    nodes = {
        "a": vnode(1, A_pool="red,green"), "b": vnode(2, A_pool="reddish", A_broken=False),
        "c": vnode(4, A_pool="red", A_broken=True), "d": vnode(8, queue="own"),
        "e": vnode(16, partition="east"), "f": vnode(32, partition="pbs-default"),
    }
    queues = {
        "any": {"default_chunk.ncpus": 4, "default_chunk.mem": "2gb", "default_chunk.site": "x"},
        "red": {"default_chunk.pool": "red"}, "blue": {"default_chunk.pool": "blue"},
        "repair": {"default_chunk.broken": True}, "own": {}, "east": {"partition": "east"}, "set": {},
    }
    got = server.openpbs(nodes=nodes, queues=queues, server={"default_chunk.broken": False},
                         config="[queue set]\nnodes = c, d*\n")
    assert cpus_of(got) == {"any": 35, "red": 1, "blue": 0, "repair": 4, "own": 8, "east": 16, "set": 12}


def test_torque_queues_choose_nodes(server):
    nodes = {name: {"state": "free", "np": cpus, "properties": properties}
             for name, cpus, properties in [("a", 1, "all,big"), ("b", 2, "all"), ("c", 4, None)]}
    needs = {"all": "all", "both": "all:big", "named": "c", "spec": "1:big:ppn=2", "none": "gone", "q": None}
    queues = {name: {"resources_default.neednodes": need} for name, need in needs.items()}
    got = server.torque(nodes=nodes, queues=queues)
    assert cpus_of(got) == {"all": 3, "both": 1, "named": 4, "spec": 1, "none": 0, "q": 7}


def test_reservation_queues_have_what_was_reserved(server):
    size = {"resources_available.ncpus": 6, "resources_assigned.ncpus": 2}
    got = server.openpbs(nodes={"n": vnode(8, 6)},
                         queues={"S12": size, "M13": {**size, "started": False}, "R2": {}})
    assert_has(got["S12"], TotalCPUs=6, FreeCPUs=4)
    assert_has(got["M13"], TotalCPUs=None, FreeJobSlots=0)
    assert_has(got["R2"], TotalCPUs=8, FreeCPUs=2)


def test_routing_queue_answers_for_its_destinations(server):
    route = {"queue_type": "Route", "route_destinations": "gone,far@other,\n\tq"}
    got = server.openpbs(queues={"in": route, "q": {}})
    assert got.keys() == {"cluster", "in", "q"}
    assert got["in"]["TotalCPUs"] == 0
    assert got["in"]["WorstResponseTime"] == got["q"]["WorstResponseTime"] is not None


def test_switches_that_were_never_set_are_off(server):
    assert server.openpbs(queues={"q": {"enabled": None, "started": None}})["q"]["Status"] == "Closed"


def test_limits_of_queue_and_server(server):
    own = {
        "Priority": -5, "resources_max.walltime": "120:00:00", "resources_max.ncpus": 2,
        "resources_max.mem": "1gw", "resources_max.nodect": 2, "resources_max.route_backfill": True,
        "max_run": "[o:PBS_ALL=9]", "max_run_res.ncpus": "[o:PBS_ALL=3]",
        "max_run_res.nodect": "[u:ann=30]", "queued_jobs_threshold": "[o:PBS_ALL=70]",
        "max_queued": ["[p:PBS_GENERIC=10]", "[u:PBS_GENERIC=20],[o:PBS_ALL=80]"],
    }
    outer = {"resources_max.walltime": "01:00:00", "resources_default.cput": 600, "max_running": 5}
    got = server.openpbs(queues={"q": own, "plain": {}}, server=outer)
    assert_has(got["q"], MaxWallTime=432000, DefaultWallTime=432000, DefaultCPUTime=600, MaxSlotsPerJob=2,
               MaxMainMemory=8192, MaxRunningJobs=5, MaxWaitingJobs=70, MaxTotalJobs=80, FreeJobSlots=3,
               Priority=None)
    assert_has(got["plain"], MaxWallTime=3600, MaxCPUTime="unlimited", FreeJobSlots=5)


def test_run_limits_bind_vos(server):
    got = server.openpbs(
        {"1.ce": job("R", egroup="cms")},
        queues={"q": {"max_run": ["[g:cms=3]", "[g:PBS_GENERIC=6]"], "max_user_run": 5}},
        server={"max_run": '[g:"atlas"=4]'},
        config="[vo cms]\n[vo atlas]\n[vo alice]\n[vo solo]\nusers = bob\n")
    slots = {vo["name"]: vo["FreeJobSlots"] for vo in got["q"]["vos"]}
    assert slots == {"cms": 2, "atlas": 4, "alice": 5, "solo": 5}


@pytest.mark.parametrize("limit, slots", [
    ({"max_running": 3}, 1), ({"max_run": "[o:PBS_ALL=2]"}, 0), ({"max_queued": "[o:PBS_ALL=5]"}, 2),
    ({"max_run_res.ncpus": "[o:PBS_ALL=7]"}, 3), ({"resources_available.ncpus": 4}, 0),
])
def test_queues_share_the_servers_limits(server, limit, slots):
    jobs = {"1.ce": job("R", R_ncpus=2), "2.ce": job("R", R_ncpus=2), "3.ce": job("H")}
    got = server.openpbs(jobs, {"n": vnode(64, 4)}, {"q": {}, "empty": {}}, limit)
    assert {name: view["FreeJobSlots"] for name, view in got.items()} == dict.fromkeys(got, slots)


@pytest.mark.parametrize("limit", [{"max_running": 2}, {"max_run_res.ncpus": "[o:PBS_ALL=4]"}])
def test_an_empty_queue_waits_for_the_servers_limit(server, limit):
    running = job("R", R_ncpus=2, R_walltime="02:00:00", stime=pbs.local_time(NOW - 3600))
    jobs = {"1.ce": running, "2.ce": running, "3.ce": job(queue="third", R_walltime="00:10:00")}
    got = server.openpbs(jobs, {"n": vnode(64, 4)}, {"q": {}, "empty": {}, "third": {}}, limit)
    assert got["empty"]["EstimatedResponseTime"] >= 600
    pending = json.loads(output("--replay", server.directory / "recording", "pending", "--json"))
    assert [waiting["planned_start"] for waiting in pending["jobs"]] == [NOW + 3600]


def test_a_vo_has_the_servers_limit_once(server):
    jobs = {f"{number}.ce": job("R", egroup="cms", euser="bob") for number in range(2)}
    got = server.openpbs(
        jobs, {"n": vnode(64, 2)}, {"q": {}, "empty": {}}, {"max_run": "[g:cms=5],[u:PBS_GENERIC=4]"},
        config="[vo cms]\n[vo solo]\nusers = bob\n[vo atlas]\n")
    for queue in ("q", "empty"):
        slots = {vo["name"]: vo["FreeJobSlots"] for vo in got[queue]["vos"]}
        assert slots == {"cms": 3, "solo": 2, "atlas": 4}


def test_tasks_of_a_deferred_array_are_deferred(server):
    later = {"Execution_Time": pbs.local_time(NOW + 3600)}
    got = server.openpbs({"1[].ce": job("W", **later), "1[1].ce": job(**later), "1[2].ce": job(**later)})
    assert_has(got["cluster"], DeferredJobs=2, TotalJobs=2, ArrayParents=1)


def test_list_that_stops_within_its_last_array(server):
    parent = job("B", array_indices_remaining="2-10:2,15", R_ncpus=2)
    got = server.openpbs({"1[].ce": parent, "1[0].ce": job("R"), "1[2].ce": job(R_ncpus=2)})
    assert_has(got["q"], RunningJobs=1, QueuedJobs=6, QueuedCores=12)


def test_array_without_live_tasks_is_no_parent(server):
    got = server.openpbs({"1[].ce": job("B", array_indices_remaining="-"), "1[1].ce": job("X")})
    assert_has(got["cluster"], TotalJobs=0, ArrayParents=0)


@pytest.mark.parametrize("tasks, wanted", [
    ([job(), job(), job()], {"QueuedJobs": 100}),
    ([job(), job(), job("H", Hold_Types="u")], {"QueuedJobs": 99, "HeldJobs": 1}),
    ([job("H", Hold_Types="u")] * 3, {"HeldJobs": 100}),
    ([job("W")] * 3, {"DeferredJobs": 100}),
    ([job(), job(), job("H", Hold_Types="l")], {"QueuedJobs": 2, "HeldJobs": 98}),
    ([job("R"), job("R"), job("R")], {"TotalJobs": 3}),  # the others have ended, and were purged
])
@pytest.mark.parametrize("limit_of", ["server", "array"])
def test_uncreated_torque_tasks(server, tasks, wanted, limit_of):
    limit = {limit_of: {"idle_slot_limit": 3}}
    got = server.torque(
        {f"7[{index}].ce": task for index, task in enumerate(tasks, 1)}, server=limit.get("server"),
        summaries={"7[].ce": job("R", job_array_request="1-100%2", **limit.get("array", {})),
                   "8[].ce": job(job_array_request="1-5")})
    assert_has(got["q"], **wanted)


def test_torque_before_6_1_has_created_all_tasks(server):
    got = server.torque(
        {f"7[{index}].ce": job() for index in range(1, 401)},  # the others were deleted
        summaries={"7[].ce": job(job_array_request="1-1000")}, more=[(pbs.VERSION, "Version: 5.1.3\n")])
    assert got["q"]["QueuedJobs"] == 400


def test_openpbs_may_find_no_nodes_and_exit_0(server):
    got = server.openpbs(more=[(pbs.NODES, (0, "", "pbsnodes: No nodes found\n"))])
    assert got["q"]["TotalCPUs"] == 0


@pytest.mark.parametrize("environment", [
    "f=() {  a\n b\n\n}",  # aiida-core 7395, OpenPBS 2541: exported shell functions
    "a=b\n    d = e\n    job_state = R\n    queue = other",  # OpenPBS 235
    "a=b,\n\tc=d",  # wrapped
    "foo=005",  # OpenPBS 1255
    "a=\\'b\\'\\,c\\",  # OpenPBS 2049
])
def test_environments_stay_text(server, environment):
    got = server.openpbs({"1.ce": job(Variable_List=environment), "2.ce": job("R")})
    assert_has(got["q"], QueuedJobs=1, RunningJobs=1)


def test_old_torque_prints_its_version_on_stderr_and_nothing_for_no_jobs(server):
    got = server.torque(more=[(pbs.VERSION, (0, "", "version: 2.5.13\n")), (torque.JOBS, "")])  # Torque 357
    assert_has(got["q"], TotalJobs=0, FreeCPUs=8)


@pytest.mark.parametrize("status", [0, 255])  # the end of main() in qstat.c makes it 0
def test_server_without_job_history(server, status):
    refusal = (status, "", "qstat: PBS is not configured to maintain job history\n")
    got = server.openpbs({"1.ce": job()}, config="[scheduler]\nfinished_jobs = yes\n",
                         more=[(pbs.HISTORY, refusal)])
    assert_has(got["cluster"], TotalJobs=1, FinishedJobs=None)
    assert "job_history_enable" in server.done.stderr


def test_absurd_requests_fail_nothing(server):
    got = server.openpbs({"1.ce": job(R_ncpus=-2), "2.ce": job(**{"estimated.start_time": "UNKNOWN"})})
    assert (got["q"]["QueuedJobs"], server.done.stderr) == (2, "")


def test_huge_torque_array_of_huge_tasks(server):
    task = job(R_nodes="9000000")
    got = server.torque({"7[1].ce": task}, server={"idle_slot_limit": 1},
                        summaries={"7[].ce": {**task, "job_array_request": "1-99999999"}})
    assert got["q"]["QueuedJobs"] == 99999999


def test_jobs_may_end_between_commands(server):
    jobs = {f"{number}.ce": job(Job_Owner=f"u{number}@ce") for number in range(99)}
    got = server.openpbs(jobs, queues={"q": {"total_jobs": 100, "state_count": "Queued:100 Held:-3"}},
                         server={"query_other_jobs": False})
    assert got["q"]["TotalJobs"] == 99


def test_a_counter_that_has_drifted_hides_nothing(server):
    got = server.openpbs({"1.ce": job()}, queues={"q": {"total_jobs": 1, "state_count": "Queued:40"}})
    assert got["q"]["TotalJobs"] == 1


@pytest.mark.parametrize("answers, words", [
    ({"jobs": {"1.ce": job(R_ncpus="many")}}, ["Resource_List.ncpus", "many"]),
    ({"jobs": {"1.ce": job(None)}}, ["1.ce", "job_state"]),
    ({"jobs": {"1[x].ce": job()}}, ["job id"]),
    ({"jobs": {"1.ce": job(queue="other")}}, ["other", "-Qf"]),
    ({"jobs": "    job_state = Q\n\n"}, ["line 1", "no record"]),
    ({"jobs": "Job Id: 1\n    job_state = Q\n\nJxb Id: 2\n    job_state = Q\n\n"}, ["line 5", "heading"]),
    ({"jobs": "Job Id: 1\n    job_state = Q\nJob Id: 2\n"}, ["line 3", "before the end"]),
    ({"nodes": {"n": vnode("<various>")}}, ["pbsnodes", "<various>"]),
    ({"queues": {"q": {"resources_max.walltime": "long"}}}, ["resources_max.walltime", "long"]),
    ({"queues": {"q": {"max_run": "[o:PBS_ALL]"}}}, ["max_run"]),
    ({"queues": {"q": {"enabled": "Perhaps"}}}, ["enabled", "Perhaps"]),
    ({"more": [(pbs.VERSION, "SGE 8.1.9\n")]}, ["--version", "SGE"]),
])
def test_unreadable_answers(server, answers, words):
    server.openpbs(**answers)
    assert_fails(server.done, *words)
