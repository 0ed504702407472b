"""The policy of PBS sites: recordings of a real OpenPBS, then made-up answers for each rule."""

import json

import pytest

from support import print_pbs as pbs, recordings
from support.pbs_server import NOW, Server, assert_has, job, vnode
from support.program import DATA, assert_fails, by_name, figures, glueq, output, write

RECORDED = DATA / "pbs-policy"
SITE = "[vo atlas]\n[vo cms]\n[vo alice]\nusers = alice001, alice002\n"
VOS = "[vo atlas]\n[vo cms]\n[vo lhcb]\n"
HOUR = 3600

# The default jobs that started when the best placed member of the VO submitted more than fit.
STARTED = {
    "acl-both": {"grid": {"atlas": 12, "cms": 0, "alice": 0}},
    "dedicated-time": {"grid": {"atlas": 0}},
    "express-queue": {"express": {"atlas": 12}, "grid": {"atlas": 0}},
    "gpus": {"gpu": {"atlas": 1}, "grid": {"atlas": 11}},
    "group-cores": {"grid": {"cms": 2, "atlas": 9}},
    "group-limit-user-vo": {"grid": {"cms": 2, "alice": 3}},
    "group-list": {"grid": {"cms": 1}},
    "group-queued": {"grid": {"cms": 1, "alice": 2}},
    "maintenance-now": {"M1837": {"atlas": 0}, "grid": {"atlas": 0}},
    "memory": {"grid": {"atlas": 2}},
    "min-cores": {"grid": {"atlas": 0}},
    "node-run-limit": {"grid": {"atlas": 6}},
    "project": {"grid": {"atlas": 3}},
    "qlist-no-node": {"grid": {"atlas": None}},  # none started, for a reason that is hidden
    "reservation-soon": {"grid": {"atlas": 4}, "short": {"atlas": 12}},
    "route-only": {"grid": {"atlas": 0}, "entry": {"atlas": 10}},
    "scheduling-off": {"grid": {"atlas": 0}},
    "top-job": {"grid": {"atlas": 0}, "short": {"atlas": 8}},
    "whole-nodes": {"grid": {"atlas": 6}},
    "wide-job-not-top": {"grid": {"atlas": 8}},
}


@pytest.fixture
def server(tmp_path):
    return Server(tmp_path, ann="atlas", al="atlas", bob="cms", eve="lhcb")


@pytest.fixture
def recorded(tmp_path):
    def read(name):
        document = figures("--config", write(tmp_path / "conf", SITE), "--replay", RECORDED / name)
        return {"cluster": document["cluster"], **by_name(document["queues"])}
    return read


def of_vos(queue, figure="FreeJobSlots"):
    return {vo["name"]: vo[figure] for vo in queue["vos"]}


def slots(got):
    return {name: queue["FreeJobSlots"] for name, queue in got.items() if name != "cluster"}


def order(*options):
    return [waiting["id"] for waiting in json.loads(output(*options, "pending", "--json"))["jobs"]]


@pytest.mark.parametrize("name", STARTED)
def test_slots_are_the_jobs_that_started(recorded, name):
    got = recorded(name)
    for queue, started in STARTED[name].items():
        assert_has(of_vos(got[queue]), **started)


@pytest.mark.parametrize("name, started", [("order-default", "1 2 3 4"), ("order-formula", "18 19 17 16")])
def test_pending_has_the_order_in_which_jobs_started(name, started):
    assert order("--replay", RECORDED / name) == started.split()


def test_recorded_figures_beside_the_slots(recorded):
    got = recorded("gpus")
    assert_has(got["cluster"], TotalGPUs=2, FreeGPUs=1, RunningGPUs=1, QueuedGPUs=0, TotalMemory=3 * 16384)
    assert of_vos(got["gpu"], "RunningGPUs") == {"atlas": 0, "cms": 1, "alice": 0}
    assert recorded("memory")["cluster"]["FreeMemory"] == (1 + 1 + 5) * 1024
    assert_has(of_vos(recorded("group-list")["grid"], "RunningJobs"), cms=3, atlas=0)
    assert_has(recorded("scheduling-off")["grid"], Status="Queueing", EstimatedResponseTime=None)
    assert recorded("dedicated-time")["grid"]["EstimatedResponseTime"] is None
    assert recorded("express-queue")["express"]["EstimatedResponseTime"] < 60
    got = recorded("maintenance-now")
    assert got["grid"]["FreeCPUs"] == 0 and got["grid"]["EstimatedResponseTime"] >= 8 * HOUR - 60


def test_backlog_of_the_busy_server():
    got = by_name(figures("--replay", DATA / "pbs/openpbs-busy-user")["queues"])
    assert_has(got["limited"], LimitedJobs=2, LongestWait=35)
    assert_has(got["long"], LimitedJobs=0, UnrunnableJobs=0)


def running(cpus=1, node="n", more="", ends=None, **attributes):
    times = ends and {"stime": pbs.local_time(NOW - HOUR), "R_walltime": pbs.duration(HOUR + ends)}
    return job("R", R_ncpus=cpus, exec_vnode=f"({node}:ncpus={cpus}{more})", **(times or {}), **attributes)


def waiting(comment, /, cpus=1, hours=2, **more):
    prefix = "" if comment.startswith("Can Never") else "Not Running: "
    return job(**{"comment": prefix + comment, "R_ncpus": cpus, "R_select": f"1:ncpus={cpus}",
                  "R_walltime": pbs.duration(hours * HOUR), "etime": pbs.local_time(NOW - 600), **more})


def numbered(*jobs):
    return {f"{number}.ce": one for number, one in enumerate(jobs, 1)}


def lasting(hours, **more):
    return {"resources_default.walltime": pbs.duration(hours * HOUR), **more}


def users(entries):
    return {"acl_user_enable": True, "acl_users": entries}


def groups(entries):
    return {"acl_group_enable": True, "acl_groups": entries}


@pytest.mark.parametrize("queue, outer, admitted", [
    (users("ann@ce.example.org,bob@*"), {}, "atlas cms"),
    (users("+ann,-bob"), {}, "atlas"),
    (users("-bob"), {}, ""),
    (users("bob@ce,-bob"), {}, "cms"),
    (users(None), {}, ""),
    ({"acl_users": "ann", "acl_groups": "cms", "acl_group_enable": False}, {}, "atlas cms lhcb"),
    (groups("cms,-lhcb"), {}, "cms"),
    (groups("+,-lhcb"), {}, "atlas cms"),
    (groups("atlas,cms"), users("bob,eve"), "cms"),
    ({}, users("eve"), "lhcb"),
])
def test_access_lists(server, queue, outer, admitted):
    got = server.openpbs(queues={"q": queue}, server=outer, config=VOS)
    assert of_vos(got["q"]) == {vo: 8 * (vo in admitted) for vo in ("atlas", "cms", "lhcb")}


@pytest.mark.parametrize("dialect, queue, admitted", [
    ("openpbs", groups("prod"), True),
    ("openpbs", groups("atlas,-prod"), True),  # the server sorts the entries, and the first match decides
    ("openpbs", groups("-atlas,prod"), False),
    ("torque", groups("prod"), False),
    ("torque", {**groups("prod"), "acl_group_sloppy": True}, True),
])
def test_secondary_groups(tmp_path, dialect, queue, admitted):
    ask = getattr(Server(tmp_path, ann="atlas:prod", bob="cms"), dialect)
    got = ask(queues={"q": queue}, config="[vo atlas]\nusers = ann\n[vo cms]\nusers = bob\n")
    assert of_vos(got["q"]) == {"atlas": 8 * admitted, "cms": 0}


@pytest.mark.parametrize("told, others", [({}, None), ({"zoe": ""}, 0)], ids=["not asked", "no such user"])
def test_a_listed_user_of_unknown_group_may_be_any_vos(tmp_path, told, others):
    server = Server(tmp_path, ann="atlas", **told)
    queue = server.openpbs(queues={"q": users("ann,zoe")}, config=VOS)["q"]
    assert of_vos(queue) == {"atlas": 8, "cms": others, "lhcb": others}
    assert of_vos(queue, "EstimatedResponseTime")["cms"] is None
    assert ("GlueVOViewLocalID: cms" in output(*server.options, "ldif")) == (others is None)


def test_a_denied_user_among_all_others(server):
    got = server.openpbs(queues={"q": users("+,-bob")}, config="[vo b]\nusers = bob\n[vo e]\nusers = eve\n")
    assert of_vos(got["q"]) == {"b": 0, "e": 8}


@pytest.mark.parametrize("queue, outer, admitted", [
    ({**users("ann"), **groups("cms")}, {}, ""),
    ({**users("ann"), **groups("cms")}, {"acl_logic_or": True}, "atlas cms"),
    ({"disallowed_types": "interactive,batch"}, {}, ""),
    ({"disallowed_types": "interactive"}, {}, "atlas cms lhcb"),
])
def test_torque_access_lists(server, queue, outer, admitted):
    got = server.torque(queues={"q": queue}, server=outer, config=VOS)
    assert of_vos(got["q"]) == {vo: 8 * (vo in admitted) for vo in ("atlas", "cms", "lhcb")}


@pytest.mark.parametrize("limit, left", [
    ({"max_run_res.ncpus": "[g:cms=7]"}, 4),
    ({"max_run_res.ncpus": "[g:PBS_GENERIC=4],[g:cms=8]"}, 5),
    ({"max_run_res.mem": "[u:PBS_GENERIC=9gb]"}, 2),
    ({"max_run_res.mem": "[o:PBS_ALL=1gb]"}, 0),
    ({"max_run_res.ncpus": "[p:_pbs_project_default=6]"}, 3),
    ({"max_run_res.nodect": "[u:bob=4]"}, 2),
    ({"max_run_res.walltime": "[u:bob=08:00:00]"}, 3),
    ({"max_run": "[p:other=1]"}, 20),
    ({"max_group_res.ncpus": 5}, 2),
    ({"max_user_res.mem": "10gb"}, 3),
    ({"max_user_run": 3, "max_group_run": 9}, 2),
    ({"max_queued": "[u:bob=5]"}, 3),
    ({"max_queued_res.ncpus": "[g:cms=9]"}, 4),
    ({"queued_jobs_threshold": "[g:cms=1]"}, 0),
    ({"queued_jobs_threshold_res.ncpus": "[u:PBS_GENERIC=2]"}, 0),
    ({"resources_available.mem": "20gb", "resources_assigned.mem": "16gb"}, 2),
    ({"max_run_soft": "[g:cms=1]", "max_run_res_soft.ncpus": "[g:cms=1]", "max_user_run_soft": 1}, 20),
])
@pytest.mark.parametrize("of", ["queue", "server"])
def test_limits(server, limit, left, of):
    """The default job has 2gb and 2 hours. bob runs 3 cores with 4gb on 2 chunks, and has 2 more held."""
    own = {"Job_Owner": "bob@ce", "project": "_pbs_project_default", "R_walltime": "02:00:00"}
    jobs = numbered(running(3, R_mem="4gb", R_nodect=2, **own), job("H", R_ncpus=2, **own))
    queue = lasting(2, **{"default_chunk.mem": "2gb"}, **(limit if of == "queue" else {}))
    got = server.openpbs(jobs, {"n": vnode(23, 3)}, {"q": queue}, limit if of == "server" else {},
                         config="[vo cms]\nusers = bob\n")
    assert of_vos(got["q"]) == {"cms": left}


def test_a_vo_of_projects_and_a_user_list(server):
    jobs = numbered(running(project="higgs"), running(User_List="eve@far,bob@ce.example.org,al"),
                    running(group_list="lhcb@far,cms"))
    got = server.openpbs(jobs, {"n": vnode(8, 3)}, {"q": {"max_run": "[p:higgs=3]"}},
                         config="[vo higgs]\naccounts = higgs\n" + VOS)
    assert of_vos(got["q"], "RunningJobs") == {"higgs": 1, "atlas": 0, "cms": 2, "lhcb": 0}
    assert_has(of_vos(got["q"]), higgs=2, cms=5)


def test_limits_count_the_request_of_a_job_that_gets_a_whole_node(server):
    nodes = {name: vnode(sharing="default_excl") for name in "abcd"} | {"e": vnode(sharing="ignore_excl")}
    got = server.openpbs(nodes=nodes, queues={"q": {"max_run_res.ncpus": "[o:PBS_ALL=9]"}, "all": {}})
    assert slots(got) == {"q": 9, "all": 4 + 8}


@pytest.mark.parametrize("settings, wanted", [
    ({"resources_default.ncpus": 4}, 1 + 2),
    ({"default_chunk.ncpus": 4}, 1 + 2),
    ({"resources_default.ncpus": 4, "resources_min.ncpus": 4}, 1 + 2),
    ({"resources_default.select": "2:ncpus=2"}, 3),
    ({"resources_default.select": "2:ncpus=1", "resources_default.place": "scatter"}, 7),
    ({"resources_default.select": "1:ncpus=1", "resources_default.place": "excl"}, 1),
    ({"resources_default.place": "excl"}, 15),
    ({"resources_default.mem": "3gb", "default_chunk.mem": "1gb"}, 2 + 5),
    ({"resources_max.mem": "8gb"}, 0 + 2),
    ({"default_chunk.ngpus": 1}, 2),
    ({"default_chunk.ngpus": 3}, 0),
    ({"default_chunk.scratch": "40gb"}, 1 + 0),
    ({"resources_default.pool": "red"}, 8),
    ({"resources_default.lic": 2}, 3),
    ({"resources_default.untracked": 5}, 15),
    ({"default_chunk.untracked": 5}, None),
    ({"resources_min.nodect": 2}, 0),
    ({"resources_min.ngpus": 1}, 15),
    ({"resources_min.walltime": "03:00:00", **lasting(2)}, 0),
])
def test_the_default_job(server, settings, wanted):
    used = {"resources_assigned.mem": "10485760kb", "resources_assigned.scratch": "30gb"}
    nodes = {"a": vnode(8, 1, A_mem="16gb", A_scratch="100gb", **used),
             "b": vnode(8, A_mem="16gb", A_ngpus=2, A_pool="red")}
    outer = {"resources_default.ncpus": 1, "default_chunk.ncpus": 1,
             "resources_available.lic": 10, "resources_assigned.lic": 3}
    assert slots(server.openpbs(nodes=nodes, queues={"q": settings}, server=outer)) == {"q": wanted}


def test_configured_nodes_settle_a_resource_that_no_node_has(server):
    queues = {"q": {"default_chunk.site": "x"}, "set": {"default_chunk.site": "x"}}
    assert slots(server.openpbs(queues=queues, config="[queue set]\nnodes = *\n")) == {"q": None, "set": 8}


def test_a_number_that_nodes_do_not_book_is_no_amount(server):
    queue = {"default_chunk.rack": 12, "total_jobs": 1, "state_count": "Running:1"}
    assert slots(server.openpbs(numbered(running()), {"n": vnode(8, 1, A_rack=12)}, {"q": queue})) == {"q": 7}


def test_a_host_of_several_vnodes(server):
    def host(name, **more):
        parts = {f"{name}[{socket}]": vnode(4, A_host=name, A_mem="8gb", **more) for socket in (0, 1)}
        return {name: vnode(0, A_host=name, A_mem="0b", **more), **parts}

    wide = waiting("Insufficient amount of resource: ncpus", 8, R_mem="12gb", queue="off")
    got = server.openpbs(numbered(wide), host("a", sharing="force_exclhost") | host("b"),
                         {"q": {}, "off": {"enabled": False}})
    assert_has(got["cluster"], FreeCPUs=16, TotalMemory=32768, UnrunnableJobs=0)
    assert got["q"]["FreeJobSlots"] == 1 + 8


@pytest.mark.parametrize("limit, group, wanted", [
    ({"max_running": 4}, None, {"ann": 2, "bob": 2}),
    ({"max_user_run": 3}, None, {"ann": 1, "bob": 3}),
    ({"max_group_run": 3}, "atlas", {"ann": 1, "bob": 3}),
    ({"max_group_run": 3}, None, {"ann": None, "bob": None}),
])
def test_jobs_on_one_node(server, limit, group, wanted):
    jobs = numbered(running(2, egroup=group), running(egroup=group))
    got = server.openpbs(jobs, {"n": vnode(8, 3, jobs="1.ce/0, 1.ce/1, 2.ce/2", **limit)},
                         config="[vo ann]\nusers = ann\n[vo bob]\nusers = bob\n")
    assert of_vos(got["q"]) == wanted


def test_requests_that_wait(server):
    jobs = numbered(
        job(R_ncpus=2, R_ngpus=2, R_select="2:ncpus=1:ngpus=1"),
        job(R_ncpus=2, R_ngpus=2, R_select="2:ncpus=1:ngpus=1", R_place="scatter"),  # one node has GPUs
        job(R_ncpus=9, R_select="1:ncpus=9"),
        job(R_ncpus=10, R_select="2:ncpus=5", R_place="pack"),
        job(R_ncpus=1, R_mem="17gb", R_select="1:ncpus=1:mem=17gb"),
        job(R_ncpus=9, R_ngpus=1, R_select="1:ncpus=1:ngpus=1+1:ncpus=8"),
        job(R_ncpus=1, R_lic=2, R_select="1:ncpus=1"),
        waiting("Insufficient amount of server resource: abaqus (R: 5 A: 1 T: 8)", R_abaqus=5),
        job("H", R_ngpus=7))
    nodes = {"a": vnode(8, A_mem="16gb", A_ngpus=2), "b": vnode(8, A_mem="16gb")}
    got = server.openpbs(jobs, nodes, server={"resources_available.lic": 4, "resources_assigned.lic": 3})
    assert_has(got["q"], QueuedGPUs=5, UnrunnableJobs=4, LimitedJobs=2, FreeJobSlots=16)


def reservations(*items):
    """Each is (queue, hours to its start, nodes), and maybe more attributes. It lasts 4 hours."""
    records = [(f"{queue}.ce", {
        "reserve_state": "RESV_CONFIRMED" if hours > 0 else "RESV_RUNNING",
        "reserve_start": pbs.local_time(NOW + hours * HOUR),
        "reserve_end": pbs.local_time(NOW + (hours + 4) * HOUR),
        "queue": queue, "resv_nodes": nodes, **(more[0] if more else {}),
    }) for queue, hours, nodes, *more in items]
    return [(pbs.RESERVATIONS, pbs.text("Resv ID: ", records, indent=0))]


def reserved(cpus, started=False):
    return {"resources_available.ncpus": cpus, "started": started, **users("eve")}


@pytest.mark.parametrize("items, wanted", [
    ([("R1", 3, "(n:ncpus=2)")], 4),
    ([("R1", 12, "(n:ncpus=2)")], 6),
    ([("R1", 3, "(n:ncpus=1)+(n:ncpus=2)")], 3),
    ([("R1", 3, "(n:ncpus=2)"), ("S2", 7, "(n:ncpus=1)")], 4),
    ([("R1", 3, "(n:ncpus=2)"), ("S2", 4, "(n:ncpus=1)")], 3),
    ([("R1", 6, "(n:ncpus=3)")], 5),  # the running job has ended by then
    ([("R1", 3, "(n:ncpus=1:mem=14680064kb)")], 2),
    ([("R1", 3, "(n:ncpus=1)", {"Resource_List.place": "free:excl"})], 0),
    ([("R1", 3, "(m:ncpus=0)", {"Resource_List.place": "excl"})], 6),
    ([("R1", 3, "(m:ncpus=0)", {"Resource_List.place": "exclhost"})], 0),
    ([("R1", 3, None, {"reserve_state": "RESV_UNCONFIRMED"})], 6),
    ([("R1", 3, "(n:ncpus=2)", {"reserve_state": "RESV_BEING_DELETED"})], 6),
    ([("R1", 3, "(n:ncpus=2)"), ("R1", 1, "(n:ncpus=8)"), ("R9", 1, "(n:ncpus=8)")], 4),  # in an environment
])
def test_reservations_ahead(server, items, wanted):
    nodes = {"n": vnode(8, 2, A_mem="16gb", A_host="h"), "m": vnode(0, A_host="h")}
    queues = {"q": lasting(12, **{"default_chunk.mem": "1gb"}), "R1": reserved(2), "S2": reserved(1)}
    got = server.openpbs(numbered(running(2, ends=5 * HOUR)), nodes, queues, more=reservations(*items))
    assert_has(got["q"], FreeJobSlots=wanted, FreeCPUs=6)


def test_a_running_reservation_counts_once(server):
    jobs = numbered(running(1), running(2, queue="R1", Job_Owner="eve@ce"))
    queues = {"q": {}, "R1": {**reserved(3, started=True), "resources_assigned.ncpus": 2}}
    got = server.openpbs(jobs, {"n": vnode(8, 4)}, queues, config=VOS,
                         more=reservations(("R1", -1, "(n:ncpus=3)")))
    assert_has(got["q"], FreeCPUs=4, FreeJobSlots=4)
    assert of_vos(got["R1"]) == {"atlas": 0, "cms": 0, "lhcb": 1}
    got = server.openpbs(jobs, {"n": vnode(8, 4, "job-exclusive")}, queues,
                         more=reservations(("R1", -1, "(n:ncpus=3)")))
    assert_has(got["q"], FreeCPUs=0, FreeJobSlots=0)


def top_job(hours, nodes, **more):
    return waiting("Insufficient amount of resource: ncpus", 8, **{
        "estimated.start_time": pbs.local_time(NOW + hours * HOUR), "estimated.exec_vnode": nodes, **more})


@pytest.mark.parametrize("top, wanted", [
    (top_job(1, "(n:ncpus=8)"), {"q": 0, "low": 0, "high": 5, "short": 5}),
    (top_job(1, "(n:ncpus=5)"), {"q": 3, "low": 3, "high": 5, "short": 5}),
    (top_job(1, "(n:ncpus=5)", R_place="excl"), {"q": 0, "low": 0, "high": 5, "short": 5}),
    (top_job(1, "(n:ncpus=8)", comment="Not Running: Insufficient amount of server resource: lic"),
     {"q": 0, "low": 0, "high": 5, "short": 5}),
    (top_job(-1, "(n:ncpus=8)"), {"q": 5, "low": 5, "high": 5, "short": 5}),  # an estimate of old
    (top_job(1, "(n:ncpus=8)", job_state="H"), {"q": 5, "low": 5, "high": 5, "short": 5}),
])
def test_top_jobs(server, top, wanted):
    queues = {"q": lasting(2), "low": lasting(2, Priority=-1), "high": lasting(2, Priority=1),
              "short": lasting(1)}
    assert slots(server.openpbs(numbered(running(3, ends=HOUR), top), {"n": vnode(8, 3)}, queues)) == wanted


def test_an_array_is_a_top_job_for_one_task(server):
    parent = top_job(1, "(n:ncpus=3)", array_indices_remaining="1-2")
    jobs = {"1[].ce": parent, "1[1].ce": job(R_ncpus=3), "1[2].ce": job(R_ncpus=3)}
    assert slots(server.openpbs(jobs, queues={"q": lasting(2)})) == {"q": 5}


@pytest.mark.parametrize("one, wanted", [
    (waiting("Dedicated time conflict", 8), (0, 0, 0)),
    (waiting("Dedicated time conflict", queue="dedicated"), (8, 8, 8)),
    (waiting("Job would cross dedicated time boundary", 8), (0, 0, 8)),
    (waiting("Job would cross dedicated time boundary", hours=3), (8, 8, 8)),
    (waiting("Job will run in nonprimetime only", 8), (0, 8, 8)),
    (waiting("Job will run in primetime only"), (0, 8, 8)),
    (waiting("Job will cross into primetime"), (0, 8, 8)),
    (waiting("Job would conflict with reservation or top job"), (0, 8, 8)),
    (waiting("Job would conflict with reservation or top job", 2), (8, 8, 8)),
    (waiting("Job would conflict with reservation or top job", hours=3), (8, 8, 8)),
    (waiting("Can Never Run: Insufficient amount of resource: pool (a != b)"), (0, 8, 8)),
    (waiting("Can Never Run: Insufficient amount of resource: host", R_select="1:host=x"), (8, 8, 8)),
    (waiting("Can Never Run: Insufficient amount of resource: mem", R_mem="9tb"), (8, 8, 8)),
    (waiting("Can Never Run: Insufficient amount of resource: vmem", R_vmem="9tb"), (8, 8, 8)),
    (waiting("Can Never Run: Not enough total nodes available", 0, R_select="99:ncpus=0"), (8, 8, 8)),
    (waiting("Insufficient amount of server resource: lic (R: 1 A: 0 T: 0)", R_lic=1), (0, 8, 8)),
    (waiting("Insufficient amount of server resource: lic (R: 2 A: 1 T: 1)", R_lic=2), (8, 8, 8)),
    (waiting("Job is under job_sort_formula threshold value"), (0, 8, 8)),
    (waiting("Dedicated time conflict", job_state="H"), (8, 8, 8)),
])
def test_what_comments_reveal(server, one, wanted):
    queues = {"q": lasting(2, **{"resources_default.lic": 1}), "other": lasting(2), "short": lasting(1),
              "dedicated": {}}
    got = slots(server.openpbs(numbered(one), queues=queues))
    assert (got["q"], got["other"], got["short"]) == wanted


def test_jobs_that_wait_for_their_hours_delay_nobody(server):
    jobs = numbered(*[waiting("Job will run in nonprimetime only", queue="np_long")] * 9)
    got = server.openpbs(jobs, queues={"q": {}, "np_long": {}})
    assert got["q"]["EstimatedResponseTime"] < 60 and got["np_long"]["LimitedJobs"] == 9


def test_a_queue_for_dedicated_time_may_have_any_name(server):
    jobs = numbered(waiting("Dedicated time conflict", queue="upkeep"), running(stime=pbs.local_time(NOW)))
    assert slots(server.openpbs(jobs, {"n": vnode(8, 1)}, {"q": {}, "upkeep": {}})) == {"q": 7, "upkeep": 0}


FIRST = waiting("Insufficient amount of resource: ncpus", 8)
BEHIND = waiting("Job would break strict sorted order")


@pytest.mark.parametrize("jobs, of, wanted", [
    ([FIRST, BEHIND], "server", (0, 0, 7)),
    ([FIRST, BEHIND], "queue", (0, 7, 7)),
    ([FIRST], "server", (None, None, 7)),
    ([FIRST], "queue", (None, 7, 7)),
    ([FIRST, FIRST], "server", (7, 7, 7)),
    ([], "server", (7, 7, 7)),
])
def test_strict_ordering_without_backfill(server, jobs, of, wanted):
    depth = {of: {"backfill_depth": 0}}
    queues = {"q": depth.get("queue", {}), "other": {}, "high": {"Priority": 9}}
    got = slots(server.openpbs(numbered(running(), *jobs), {"n": vnode(8, 1)}, queues, depth.get("server")))
    assert (got["q"], got["other"], got["high"]) == wanted


def schedulers(default=None, **others):
    records = {"default": default or {}, **others}
    return [(pbs.SCHEDULERS, pbs.text("Sched ", [(name, {**pbs.SCHEDULER, **more})
                                                 for name, more in records.items()]))]


@pytest.mark.parametrize("outer, listed, stopped", [
    ({}, schedulers(east={"partition": "east"}), []),
    ({"scheduling": False}, schedulers(east={"partition": "east"}), ["q"]),
    ({}, schedulers({"state": "down"}, east={"partition": "east"}), ["q"]),
    ({}, schedulers(east={"partition": "east", "scheduling": False}), ["east"]),
    ({}, schedulers(), ["east"]),
    ({}, schedulers({"state": "down"}), ["q", "east", "in"]),
    ({}, [], []),
])
def test_queues_without_a_scheduler(server, outer, listed, stopped):
    queues = {"q": {}, "east": {"partition": "east"},
              "in": {"queue_type": "Route", "route_destinations": "east"}}
    got = server.openpbs(queues=queues, server=outer, more=listed)
    assert {name: got[name]["Status"] for name in queues} == {
        name: "Queueing" if name in stopped else "Production" for name in queues}
    assert server.done.stderr == ""


def test_torque_with_scheduling_off(server):
    assert_has(server.torque(server={"scheduling": False})["q"], Status="Queueing", FreeJobSlots=0)


@pytest.mark.parametrize("scheduler, outer, wanted", [
    ({}, {}, (1, 5, 8, 4)),
    ({"preempt_queue_prio": 151}, {}, (1, 1, 8, 4)),
    ({"preempt_prio": "normal_jobs, express_queue"}, {}, (1, 1, 1, 0)),
    ({"preempt_order": "R"}, {}, (1, 1, 4, 0)),
    ({}, {"restrict_res_to_release_on_suspend": "ncpus"}, (1, 5, 8, 0)),
])
def test_express_queues(server, scheduler, outer, wanted):
    jobs = numbered(running(4, more=":mem=16gb", Rerunable=False),
                    running(3, queue="express", Rerunable=True))
    node = vnode(8, 7, A_mem="16gb", **{"resources_assigned.mem": "16gb"})
    queues = {"q": {"Priority": 149}, "express": {"Priority": 150}, "urgent": {"Priority": 200},
              "large": {"Priority": 200, "default_chunk.mem": "4gb"}}
    got = slots(server.openpbs(jobs, {"n": node}, queues, outer, more=schedulers(scheduler)))
    assert (got["q"], got["express"], got["urgent"], got["large"]) == wanted


def test_an_express_queue_whose_job_waits_preempts_nothing(server):
    jobs = numbered(running(8), waiting("Insufficient amount of resource: ncpus", queue="express"))
    got = server.openpbs(jobs, {"n": vnode(8, 8, "job-busy")}, {"q": {}, "express": {"Priority": 200}},
                         more=schedulers())
    assert slots(got) == {"q": 0, "express": 0}


@pytest.mark.parametrize("failing, unknown", [
    ([pbs.SCHEDULERS], ["express"]),
    ([pbs.RESERVATIONS], ["own"]),
    ([pbs.SCHEDULERS, pbs.RESERVATIONS], ["express", "own"]),
    ([pbs.SERVER], ["q", "express", "own"]),
])
def test_a_failed_command_for_policy_costs_only_the_slots_that_need_it(server, failing, unknown):
    nodes = {"n": vnode(8, 2), "m": vnode(4, queue="own", resv="R1.ce")}
    queues = {"q": {}, "express": {"Priority": 200}, "own": {}, "R1": reserved(1)}
    answers = [(argv, (1, "", "no\n")) for argv in failing] + schedulers()
    got = server.openpbs(numbered(running(2)), nodes, queues,
                         more=answers + reservations(("R1", 1, "(m:ncpus=1)")))
    true = {"q": 6, "express": 8, "own": 3, "R1": 0}
    assert slots(got) == {**true, **dict.fromkeys(unknown)}
    assert got["q"]["RunningJobs"] == 1
    assert server.done.stderr.count("\n") == 1 and failing[0][0] in server.done.stderr
    assert "policy not read" in glueq(*server.options, "check").stdout


def test_pending_has_the_queues_priority_and_then_age(server):
    def aged(seconds, queue, priority=0):
        return job(ctime=pbs.local_time(NOW - seconds), queue=queue, Priority=priority)

    jobs = numbered(aged(900, "low"), aged(50, "q", 1000), aged(60, "q", -5), aged(10, "high"))
    server.openpbs(jobs, queues={"q": {}, "low": {"Priority": -3}, "high": {"Priority": 7}})
    assert order(*server.options) == ["4", "3", "2", "1"]


@pytest.mark.parametrize("formula, priority", [
    ("ncpus + 2 * job_priority - queue_priority", 4 + 2 * 10 - 7),
    ("-ncpus ** 2 + (1 + 2) * 3", -16 + 9),
    ("2 ** 3 ** 2 / 64 / 2", 4),
    ("mem / 1024 + absent", 2048),
    ("eligible_time / walltime", 0.25),
    ("min(walltime, 9, 100) + max(1, sqrt(ncpus)) + pow(2, 3) + int(2.9)", 9 + 2 + 8 + 2),
    ("7 // 2 + -7 % 4 + 1e1", 3 + 1 + 10),
    ("5 + min(1 / absent, 3)", 0),
    ("fairshare_factor * 100", None),
    ("1 if ncpus > 2 else 0", None),
    ("(" * 500 + "1" + ")" * 500, None),
], ids=lambda value: str(value)[:30])
def test_sort_formula(server, formula, priority):
    one = job(R_ncpus=4, R_mem="2gb", R_walltime="02:00:00", Priority=10, eligible_time="00:30:00")
    server.openpbs(numbered(one), queues={"q": {"Priority": 7}}, server={"job_sort_formula": formula})
    assert ("job_sort_formula" in glueq(*server.options, "check").stdout) == (priority is None)
    if priority is not None:
        assert json.loads(output(*server.options, "pending", "--json"))["jobs"][0]["priority"] == priority


@pytest.mark.parametrize("node, free", [
    ({"np": 32, "total_cores": 32, "total_threads": 32, "dedicated_threads": 16}, 16),
    ({"np": 32, "total_cores": 16, "total_threads": 32, "dedicated_threads": 24}, 8),
    ({"np": 16, "total_cores": 16, "total_threads": 32, "dedicated_threads": 28}, 2),
    ({"np": 32, "total_cores": 32, "total_threads": 32, "dedicated_threads": 0}, 20),
])
def test_torque_dedicated_threads(server, node, free):
    got = server.torque(nodes={"n": {"state": "free", "jobs": "0-11/7.ce", **node}})
    assert_has(got["q"], FreeCPUs=free, FreeJobSlots=free)


def test_torque_gpus_memory_and_defaults(server):
    status = "gpu[1]=gpu_mode=Exclusive_Process;gpu_state=Exclusive,gpu[0]=gpu_state=Unallocated"
    nodes = {
        "a": {"state": "free", "np": 8, "gpus": 4, "jobs": "0-1/1.ce", "status": "physmem=16777216kb,x=1"},
        "b": {"state": "free", "np": 5, "gpus": 2, "gpu_status": status, "status": "physmem=8388608kb"},
    }
    jobs = numbered(job("R", exec_host="a/0-1", exec_gpus="a-gpu/3+a-gpu/0", R_nodes="1:ppn=2:gpus=2"),
                    job(R_nodes="2:ppn=9:gpus=1:default"), job(L_Request="-L tasks=3:lprocs=1:gpus=1"))
    queues = {"q": {}, "gpu": {"resources_default.nodes": "1:ppn=1:gpus=1"},
              "wide": {"resources_default.nodes": "1:ppn=4"}, "few": {"max_user_queuable": 2}}
    got = server.torque(jobs, nodes, queues)
    assert_has(got["cluster"], TotalGPUs=6, FreeGPUs=3, RunningGPUs=2, QueuedGPUs=5, UnrunnableJobs=1,
               TotalMemory=24576, FreeMemory=None)
    assert slots(got) == {"q": 11, "gpu": 3, "wide": 2, "few": 2}


def busy_server(tmp_path, counts, cut=False):
    """Stand-ins of a server that has counts[N] jobs when its Nth qstat begins."""
    answers = [(pbs.VERSION, "pbs_version = 23.06.06\n"), (pbs.SCHEDULERS, schedulers()[0][1]),
               (pbs.NODES, pbs.text("", [("n", vnode())], indent=5))]
    for number, count in enumerate(counts):
        totals = {"total_jobs": count, "state_count": f"Queued:{count}"}
        (_, queues), (_, outer) = Server.settings(pbs, {"q": totals}, totals)
        jobs = pbs.text("Job Id: ", numbered(*[job()] * (count - cut)).items())
        for argv, text in ((pbs.QUEUES, queues), (pbs.SERVER, outer), (pbs.JOBS, jobs)):
            write(tmp_path / f"{argv[1]}.{number}", text)
    changing = [pbs.QUEUES, pbs.SERVER, pbs.JOBS]
    calls = write(tmp_path / "calls", "")

    def replace(argv, _):
        return argv in changing and f"cat {tmp_path}/{argv[1]}.$(wc -l <{calls}); echo >>{calls}"

    recording = recordings.make(tmp_path / "recording", answers + [(argv, "") for argv in changing])
    return {"PATH": str(recordings.stand_ins(recording, tmp_path / "bin", replace))}


@pytest.mark.parametrize("counts, listed", [
    ([6, 5, 4], 5), ([4, 5, 6], 5), ([2, 0, 0], 0), ([5, 4, 5, 5, 3, 3], 3),
])
def test_jobs_come_and_go_between_commands(tmp_path, counts, listed):
    assert figures(env=busy_server(tmp_path, counts))["cluster"]["TotalJobs"] == listed


def test_a_cut_list_is_no_drift(tmp_path):
    assert_fails(glueq("json", env=busy_server(tmp_path, [5] * 6, cut=True)), "missing")


def test_torque_runs_no_command_of_openpbs(server):
    server.torque(more=[(argv, (1, "", "unknown\n")) for argv in (pbs.SCHEDULERS, pbs.RESERVATIONS)])
    assert (server.done.returncode, server.done.stderr) == (0, "")
