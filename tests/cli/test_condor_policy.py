"""The policy of HTCondor sites: recordings of a real pool, then made-up answers for each rule."""

import json

import pytest

from support import print_condor as condor
from support.condor_pool import CE_KNOBS, DOWN, JOBS, LIMIT_KNOBS, NOW, VOS, Pool
from support.program import DATA, assert_fails, by_name, figures, output

RECORDED = DATA / "condor-policy"
CE = "[condor]\nce = ce.example.org\n"

# The default jobs that started when a member of the VO submitted more than fit.
STARTED = {
    "absent": {"atlas": 20}, "backfill-slots": {"atlas": 28}, "ce-unrouted": {"cms": 0},
    "ceiling": {"cms": 0, "atlas": 25}, "disk": {"cms": 2}, "draining-start": {"cms": 26},
    "gpu-nodes": {"atlas": 20, "cms": 2}, "group-quota": {"atlas": 0, "cms": 10}, "hibernating": {"cms": 12},
    "jobs-per-owner": {"atlas": 0, "cms": 5}, "memory": {"cms": 0}, "negotiator-down": {"cms": 0},
    "start-by-vo": {"atlas": 28, "cms": 12}, "submit-requirement": {"ops": 28},
}
# From what was submitted and configured.
FIGURES = {
    "absent": {"DownNodes": 1, "CapacityCPUs": 30},
    "ce-unrouted": {"RunningJobs": 6, "WaitingJobs": 24},
    "factory-removed": {"TotalJobs": 0},
    "figures-gpu-site": {"TotalGPUs": 4, "FreeGPUs": 1, "RunningGPUs": 3, "QueuedGPUs": 4,
                         "TotalMemory": 24576, "FreeMemory": 18432, "LimitedJobs": 5, "UnrunnableJobs": 1},
    "job-router": {"RunningJobs": 3, "WaitingJobs": 2},
    "second-schedd": {"TotalJobs": 0, "FreeCPUs": 0},
}


@pytest.fixture
def pool(tmp_path):
    return Pool(tmp_path)


def replay(name):
    return "--config", RECORDED / name / "glueq.conf", "--replay", RECORDED / name


@pytest.mark.parametrize("name", STARTED)
def test_slots_are_the_jobs_that_started(name):
    vos = by_name(figures(*replay(name))["queues"][0]["vos"])
    for vo, started in STARTED[name].items():
        wait = vos[vo]["EstimatedResponseTime"]
        assert (vos[vo]["FreeJobSlots"], wait is not None and wait < 60) == (started, started > 0), vo


@pytest.mark.parametrize("name", FIGURES)
def test_recorded_figures(name):
    cluster = figures(*replay(name))["cluster"]
    assert {figure: cluster[figure] for figure in FIGURES[name]} == FIGURES[name]


def test_recorded_fair_share_goes_before_jobprio_and_age():
    jobs = json.loads(output(*replay("fair-share"), "pending", "--json"))["jobs"]
    assert [job["id"] for job in jobs[:3]] == ["3.0", "3.1", "2.0"]


@pytest.mark.parametrize("knobs, config, slots", [
    ({}, "", 8),
    ({"JOB_DEFAULT_REQUESTMEMORY": "1000 * 2"}, "", 3),
    ({"JOB_DEFAULT_REQUESTMEMORY": 1, "SCHEDD.JOB_DEFAULT_REQUESTMEMORY": 4000}, "", 2),
    ({"JOB_DEFAULT_REQUESTMEMORY": "ifthenelse(MemoryUsage =!= UNDEFINED,MemoryUsage,(ImageSize+1023)/1024)"},
     "", 8),
    ({"JOB_DEFAULT_REQUESTDISK": "MAX({1024, (TransferInputSizeMB+1) * 1.25}) * 1024"}, "", 5),
    ({"JOB_DEFAULT_REQUESTMEMORY": "2.5 GB"}, "", 3),
    ({"JOB_DEFAULT_REQUESTDISK": "2G"}, "", 2),
    ({}, "[queue condor]\njob_memory = 5000\n", 1),
    ({}, CE, 3),
])
def test_default_job_takes_memory_and_disk(pool, knobs, config, slots):
    pool.slot("n1", 8, memory=8100, disk=5500 * 1024)
    pool.knobs.update(knobs)
    assert pool.cluster("FreeJobSlots", "FreeCPUs", config=config) == (slots, 8)


def test_each_slot_of_a_machine_holds_its_own_jobs(pool):
    pool.slot("n1", 4, "slot1", "TARGET.RequestGpus > 0", gpus=1, gpu_type="NVIDIA A100")
    pool.slot("n1", 2, "slot1_1", type="Dynamic", state="Claimed", gpus=1)
    pool.slot("n1", 3, "slot2")
    pool.slot("n1", 2, "slot3", type="Static")
    pool.slot("n1", 11, "slot4", backfill="true")
    assert pool.cluster("TotalCPUs", "FreeCPUs", "FreeNodes", "TotalGPUs", "FreeGPUs", "TotalMemory") == (
        11, 9, 1, 2, 1, 11 * 2048)
    assert [pool.starts("--cores", cores) for cores in (1, 2, 3, 4)] == [4, 2, 1, 0]
    assert pool.starts("--gpus", "1:NVIDIA A100") == 1


@pytest.mark.parametrize("start, atlas, cms", [
    ('TARGET.Owner =?= "ann"', 5, 1),
    ('[ Ours = regexp("^a", Owner); Start = Ours && RequestCpus < Cpus; Cpus = 4 ]', 5, 1),
    ('Owner != "ann" || RequestMemory > 4000', 1, 5),
    ("TARGET.RequestGpus =?= undefined", 5, 5),
    ("TARGET.WantLab =?= true", 1, 1),
    ("TARGET.JobUniverse == 5 && !(TARGET.NiceUser ?: false)", 5, 5),
    ('AcctGroup =?= "group_a"', 1, 1),
    ('x509UserProxyVOName =?= "cms"', None, None),
    ('Owner == "bob" || userMap("a", Owner) == "b"', None, 5),
    ("[ Start = tr", None, None),
])
def test_start_is_evaluated_for_each_vo(pool, start, atlas, cms):
    pool.slot("n1", 4, start=start)
    pool.slot("n2", 1)
    assert pool.of_vos() == {"atlas": atlas, "cms": cms}
    assert pool.cluster("FreeCPUs") == (5,)


@pytest.mark.parametrize("start, atlas, cms", [
    ('x509UserProxyVOName =?= "atlas"', "fqans = /atlas", "issuers = https://c/"),
    ('orig_AuthTokenIssuer == "https://a/"', "issuers = https://a/", "issuers = https://c/"),
    (r'regexp("^group_ATLAS\\.", AccountingGroup)', "accounts = group_ATLAS", "accounts = group_cms"),
])
def test_start_by_credential_or_group(pool, start, atlas, cms):
    pool.slot("n1", 4, start=start)
    assert pool.of_vos(f"[vo atlas]\n{atlas}\n[vo cms]\n{cms}\n") == {"atlas": 4, "cms": 0}


def test_start_by_owner_needs_a_known_member(pool):
    pool.slot("n1", 4, start='regexp("^a", Owner)')
    assert pool.of_vos("[vo atlas]\n") == {"atlas": None}
    pool.job("al", status=5)
    assert pool.of_vos("[vo atlas]\n[vo cms]\n") == {"atlas": 4, "cms": None}
    assert pool.cluster("FreeJobSlots", config="[vo atlas]\n[vo cms]\n") == (4,)
    assert (pool.starts("--user", "ann"), pool.starts("--user", "bob")) == (4, 0)


def test_start_that_cannot_be_judged_matters_only_where_there_is_room(pool):
    pool.transform("SET Tier 1")
    pool.slot("n1", 4, start="TARGET.Tier == 1")
    pool.slot("n2", 2)
    assert pool.cluster("FreeJobSlots") == (None,)
    said = pool.glueq(VOS, "check").stdout
    assert "START cannot be evaluated" in said and "TARGET.Tier == 1" in said and "JOB_TRANSFORM_Site" in said
    pool.slots[0]["cpus"] = 0
    pool.run("ann", "n1", 4)
    assert pool.cluster("FreeJobSlots") == (2,)


@pytest.mark.parametrize("start, fitting, unrunnable", [
    ("RequestCpus >= 3 && RequestCpus < 7", [3, 6], 4),
    ("RequestCpus == 1 || RequestCpus == 8", [1, 8], 0),
    ("RequestCpus > 6 && RequestCpus < 9 && RequestMemory < 1000", [7, 8], 0),
    ("RequestCpus <= 2 || TARGET.Wide =?= true", [1, 2], 0),
])
def test_start_bounds_a_jobs_size(pool, start, fitting, unrunnable):
    pool.slot("n1", 16, start=start)
    least, most = fitting
    starts = [pool.starts("--cores", cores) for cores in (least, most, most + 1)]
    assert starts == [16 // least, 16 // most, 0]
    assert least == 1 or pool.starts("--cores", least - 1) == 0
    for cores in range(1, 9):
        pool.job("ann", cores=cores)
    assert pool.cluster("UnrunnableJobs") == (unrunnable,)


@pytest.mark.parametrize("values, total, free, slots, state", [
    ({"start": "[ Name = 1 ]"}, 1, 0, 0, "Offline"),
    ({"start": "Healthy =?= true && TARGET.RequestCpus > 0"}, 1, 0, 0, "Offline"),
    ({"closed": "true"}, 1, 0, 0, "Offline"),
    ({"state": "Drained", "activity": "Retiring"}, 5, 4, 4, "Free"),
    ({"state": "Drained"}, 1, 0, 0, "Offline"),
    ({"state": "Backfill"}, 5, 4, 4, "Free"),
    ({"arch": "aarch64"}, 5, 4, 0, "Free"),
    ({"system": "WINDOWS"}, 5, 4, 0, "Free"),
])
def test_slots_that_take_no_default_job(pool, values, total, free, slots, state):
    pool.slot("n1", 4, **values)
    pool.run("ann", "n1")
    assert pool.cluster("TotalCPUs", "FreeCPUs", "FreeJobSlots", f"{state}Nodes") == (total, free, slots, 1)


@pytest.mark.parametrize("values, state", [
    ({"heard": NOW - 750}, "Idle"), ({"heard": NOW - 751}, "Down"), ({"absent": "true"}, "Down"),
    ({"offline": "true", "heard": NOW - 86400}, "Offline"),
])
def test_machines_that_are_gone(pool, values, state):
    pool.slot("n1", 4, **values)
    up = 4 * (state == "Idle")
    assert pool.cluster("CapacityCPUs", "TotalCPUs", "FreeJobSlots", "FreeMemory", f"{state}Nodes") == (
        4, up, up, up * 2048, 1)


def test_old_ads_of_a_machine_that_is_back_do_not_count(pool):
    pool.slot("n1", 2, "slot1_1", type="Dynamic", state="Claimed", absent="true")
    pool.slot("n1", 4)
    assert pool.cluster("CapacityCPUs", "IdleNodes") == (4, 1)


@pytest.mark.parametrize("ad, record, status", [
    (None, None, "Queueing"), (None, 130, "Production"), (None, 131, "Queueing"), (400, 300, "Production"),
    (400, 301, "Queueing"), (600, None, "Production"), (601, None, "Queueing"),
])
def test_negotiator_that_does_not_answer_is_judged_by_the_age_of_its_ads(pool, ad, record, status):
    pool.slot("n1", 4)
    pool.answers[tuple(condor.RECORDS)] = DOWN
    pool.daemons[1:] = [{"type": kind, "heard": NOW - age}
                        for kind, age in (("Negotiator", ad), ("Accounting", record)) if age]
    assert pool.read()["queues"][0]["Status"] == status


ACCOUNTS = "[vo atlas]\naccounts = group_A.prod\n[vo cms]\naccounts = group_c\n"


@pytest.mark.parametrize("parent, child, slots", [
    ("no", "no", 3), ("no", "byquota", 4), ("byquota", "byquota", 20), ("no", "regroup", 20)])
def test_quotas_without_surplus_bind_all_beneath_them(pool, parent, child, slots):
    pool.slot("n1", 20)
    pool.group("Group_a", 10, 4, parent)
    pool.group("Group_a.prod", 5.5, 2, child)
    pool.group("group_ab", 1, 1)
    assert pool.of_vos(ACCOUNTS) == {"atlas": slots, "cms": 20}
    queues = by_name(pool.read("[condor]\nqueue_per_group = yes\n")["queues"])
    names = ("Group_a.prod", "group_ab", "default")
    assert [queues[name]["FreeJobSlots"] for name in names] == [slots, 0, 20]


@pytest.mark.parametrize("weight, used, slots", [(20, 2, 4), (1, 2, 4), (7.5, 2, None), (7.5, 6, 0)])
def test_quotas_count_the_slots_weight(pool, weight, used, slots):
    pool.slot("n1", 20, weight=weight)
    pool.group("group_c", 6, used)
    assert pool.of_vos(ACCOUNTS)["cms"] == slots


def test_jobs_belong_to_the_vo_and_quota_of_their_group(pool):
    pool.slot("n1", 20)
    pool.group("group_c", 2, 2)
    pool.job("eve", 3, group="GROUP_C.sub.eve")
    pool.job("eve", 2, group="group_a.prod.eve")
    pool.job("eve", 1, group="group_a.prod")  # the user prod
    assert pool.of_vos(ACCOUNTS, "WaitingJobs") == {"atlas": 2, "cms": 3}
    assert pool.of_vos(ACCOUNTS, "LimitedJobs") == {"atlas": 0, "cms": 3}


def test_groups_that_the_site_assigns(pool):
    pool.slot("n1", 20)
    pool.group("physics", 5, 1)
    pool.group("group_cms", 3)
    pool.run("ann", "n1", group="physics.ann")
    config = "[vo atlas]\n[vo cms]\n[vo lhcb]\n"
    assert pool.of_vos(config) == {"atlas": 20, "cms": 20, "lhcb": 20}
    pool.transform('EVALSET AccountingGroup userMap("groups", Owner)')
    assert pool.of_vos(config) == {"atlas": 4, "cms": 3, "lhcb": None}
    pool.run("eve", "n1")
    assert pool.of_vos(config)["lhcb"] == 20


def test_ceilings_bind_a_user_with_or_without_a_group(pool):
    pool.slot("n1", 20)
    pool.submitter("ann", ceiling=5, used=2)
    pool.group("group_c", 50)
    pool.submitter("group_c.bob", ceiling=7, used=0)
    pool.submitter("eve.adams", ceiling=2, used=0)
    assert pool.of_vos("[vo lhcb]\nusers = eve.adams\n") == {"lhcb": 2}
    assert pool.of_vos() == {"atlas": 3, "cms": 20}
    assert pool.of_vos(VOS + "accounts = group_c\n") == {"atlas": 3, "cms": 7}


def test_the_collectors_records_stand_in_for_the_negotiators(pool):
    pool.slot("n1", 20)
    pool.group("group_c", 6, 2)
    pool.group("group_a", 1)
    pool.daemons += [{"type": "Accounting", **record} for record in pool.records]
    pool.daemons[-1]["heard"] = NOW - 600  # no longer configured
    pool.answers[tuple(condor.RECORDS)] = DOWN
    assert pool.of_vos(ACCOUNTS) == {"atlas": 20, "cms": 4}


@pytest.mark.parametrize("limits, limited", [
    ({}, 0), ({"DB.X_LIMIT": 4}, 2), ({"DB.X_LIMIT": 3}, 5), ({"CONCURRENCY_LIMIT_DEFAULT_db": 4}, 2),
    ({"CONCURRENCY_LIMIT_DEFAULT": 3, "db.x_LIMIT": 5}, 0)])
def test_jobs_at_a_concurrency_limit(pool, limits, limited):
    pool.slot("n1", 20)
    pool.run("ann", "n1", limits="db.x:2")
    pool.slot("n1", 1, "slot1_9", type="Dynamic", state="Claimed", limits="DB.X")  # of another schedd
    pool.job("ann", 3, limits="other, db.x")
    pool.job("ann", 2, limits="db.x:2")
    pool.limits.update(limits)
    assert pool.cluster("LimitedJobs", "FreeJobSlots") == (limited, 20)


def test_invented_limits_crowd_out_none_of_the_sites(pool):
    pool.slot("n1", 20)
    for number in range(40):
        pool.job("eve", limits=f"mine{number}")
    pool.job("ann", 3, limits="db")
    pool.limits.update(DB_LIMIT=0, CONCURRENCY_LIMIT_DEFAULT=5)
    assert pool.cluster("LimitedJobs") == (3,)


def test_concurrency_limits_that_the_site_gives(pool):
    pool.slot("n1", 20)
    pool.limits.update(PILOTS_LIMIT=9, CMS_LIMIT=2, DB_LIMIT=1)
    pool.run("ann", "n1", limits="pilots:2")
    pool.run("ann", "n1", limits="pilots:2,db")
    assert pool.of_vos() == {"atlas": 20, "cms": 20}
    pool.transform('[ eval_set_ConcurrencyLimits = "pilots" ]')
    assert pool.of_vos() == {"atlas": 2, "cms": 2}


def test_jobs_of_other_schedds_delay_but_are_not_counted(pool):
    pool.slot("n1", 0)
    pool.slot("n1", 4, "slot1_1", type="Dynamic", state="Claimed")
    pool.schedds.append("ce2.example.org")
    pool.knobs["MAX_JOBS_PER_OWNER"] = 100
    alone = pool.of_vos(figure="EstimatedResponseTime")["cms"]
    pool.daemons.append({"type": "Submitter", "name": "bob@example.org", "idle": 200,
                         "schedd": "ce.example.org"})
    assert pool.of_vos(figure="EstimatedResponseTime")["cms"] == alone
    pool.daemons[-1]["schedd"] = "ce2.example.org"
    assert pool.of_vos(figure="EstimatedResponseTime")["cms"] > 5 * alone
    assert pool.cluster("TotalJobs", "QueuedCores") == (0, 0)
    assert pool.read(VOS, "pending", "--json")["jobs"] == []
    pool.slot("n2", 3)
    assert pool.of_vos() == {"atlas": 3, "cms": 3}


def test_jobs_that_leave_a_slot_idle_delay_nobody(pool):
    pool.slot("n1", 4, changed=NOW - 10)
    pool.job("ann", 500)
    assert pool.of_vos(figure="EstimatedResponseTime")["cms"] >= 60
    pool.slots[0]["changed"] = NOW - 600
    assert pool.of_vos(figure="EstimatedResponseTime")["cms"] < 60


def test_pending_follows_groups_then_submitters_then_jobprio(pool):
    pool.slot("n1", 0)
    pool.run("eve", "n1", 4)
    pool.records[0] = {**condor.ROOT_GROUP, "sort_key": "3.4E+38"}
    pool.group("group_c", 4, surplus="byquota", sort_key=0.5)
    pool.submitter("ann", priority=9000)
    pool.submitter("group_c.bob", priority=99000)
    pool.job("ann", id=11, priority=50)
    pool.job("ann", id=12, priority=60)
    pool.job("al", id=13)
    pool.job("eve", id=14, priority=99, submitted=NOW - 5)
    pool.job("bob", id=15, group="group_c.bob", priority=-5)
    assert [job["id"] for job in pool.read(VOS, "pending", "--json")["jobs"]] == [
        "15.0", "13.0", "14.0", "12.0", "11.0"]


@pytest.mark.parametrize("paused, queued, held", [(0, 7, 0), (1, 0, 7), (-1, 0, 7), (3, 0, 0)])
def test_factories(pool, paused, queued, held):
    pool.slot("n1", 4, gpus=2)
    pool.factories.append({"user": "ann", "procs": 10, "made": 3, "paused": paused, "gpus": 2})
    assert pool.cluster("QueuedJobs", "HeldJobs", "QueuedGPUs") == (queued, held, 2 * queued)


def test_requests_that_no_slot_can_meet(pool):
    pool.slot("n1", 8, disk=10 << 20)
    pool.slot("n2", 8, disk=10 << 20)
    for request in ({"cores": 9}, {"memory": 16385}, {"gpus": 1}, {"disk": 11 << 20}):
        pool.job("bob", **request)
    for request in ({"cores": 8, "universe": 11, "hosts": 2}, {"memory": 99999, "universe": 9}):
        pool.job("ann", **request)
    pool.job("ann", whole_node=1)
    assert pool.of_vos(figure="UnrunnableJobs") == {"atlas": 0, "cms": 4}
    assert pool.of_vos(figure="QueuedCores")["atlas"] == 16 + 1 + 8


def test_a_job_and_its_copy_count_once_and_nobody_hides_anothers(pool):
    pool.slot("n1", 4)
    pool.job("ann", id=1, routed_to="2.0")
    pool.job("ann", id=2, routed_from="1.0")
    pool.job("ann", id=3, universe=9, forwarded="ce#3.0#17")
    pool.job("ann", id=4, forwarded="ce#3.0#17")
    pool.job("ann", id=5, universe=9, forwarded="ce#5.0#17")
    pool.job("ann", id=6, routed_to="9.0")
    pool.job("bob", id=7, routed_from="6.0", forwarded="ce#5.0#17")
    pool.job("bob", id=8, routed_to="2.0")
    assert pool.of_vos(figure="TotalJobs") == {"atlas": 4, "cms": 2}


@pytest.mark.parametrize("requirement, slots", [
    ('Owner == "ann"', {"atlas": 4}), ("RequestMemory >= 1000", {"atlas": 0, "cms": 0}),
    ("MaxRuntime < 3600", {"atlas": 4, "cms": 4}), ("MY.TotalIdleJobs < 5", {"atlas": 4, "cms": 4})])
def test_submit_requirements(pool, requirement, slots):
    pool.slot("n1", 4)
    pool.knobs.update(SUBMIT_REQUIREMENT_NAMES="Soft, Hard", SUBMIT_REQUIREMENT_Hard=requirement,
                      SUBMIT_REQUIREMENT_Soft="false", SUBMIT_REQUIREMENT_Soft_IS_WARNING="True")
    assert {"cms": 0, **pool.of_vos()} == {"cms": 0, **slots}
    assert f"SUBMIT_REQUIREMENT_Hard: {requirement}" in pool.glueq(VOS, "check").stdout


TOKENS = CE + "[vo atlas]\nissuers = https://a.example.org\n[vo cms]\nissuers = https://c.example.org\n"


def route(pool, issuer, number):
    pool.job("eve", to=pool.ce_jobs, id=number, status=2, routed_to=f"{number + 100}.0", label=issuer)
    pool.run("eve", "n1", id=number + 100, routed_from=f"{number}.0")


def test_the_ce_tells_the_issuer_and_adds_jobs_not_yet_routed(pool):
    pool.slot("n1", 8)
    route(pool, "https://a.example.org/", 1)
    pool.job("eve", 2, to=pool.ce_jobs, label="https://c.example.org", submitted=NOW - 5, cores=2)
    pool.job("eve", to=pool.ce_jobs, label="https://c.example.org", routed_to="77.0")  # has just ended
    assert pool.of_vos(TOKENS, "RunningJobs") == {"atlas": 1, "cms": 0}
    assert pool.of_vos(TOKENS, "QueuedCores") == {"atlas": 0, "cms": 4}
    assert pool.cluster("TotalJobs", "LimitedJobs", "FreeJobSlots", config=TOKENS) == (3, 0, 8)


def test_a_job_that_the_router_passes_over_makes_its_owners_slots_unknown(pool):
    pool.slot("n1", 8)
    pool.job("bob", 2, to=pool.ce_jobs)
    assert pool.of_vos(CE + VOS) == {"atlas": 8, "cms": None}
    assert pool.of_vos(CE + VOS, "LimitedJobs") == {"atlas": 0, "cms": 2}


def test_limits_of_the_ce(pool):
    pool.slot("n1", 8)
    route(pool, "https://a.example.org", 1)
    pool.ce_knobs.update(JOB_ROUTER_ROUTE_NAMES="A", JOB_ROUTER_ROUTE_A="UNIVERSE VANILLA\nMaxJobs = 4\n")
    assert pool.of_vos(TOKENS) == {"atlas": 3, "cms": 3}
    pool.ce_knobs["JOB_ROUTER_ROUTE_A"] += 'REQUIREMENTS AuthTokenIssuer == "https://a.example.org"\n'
    pool.ce_knobs.update(JOB_ROUTER_ROUTE_NAMES="A B",
                         JOB_ROUTER_ROUTE_B='Requirements AuthTokenIssuer != "https://a.example.org"\n')
    assert pool.of_vos(TOKENS) == {"atlas": 3, "cms": 8}
    pool.ce_knobs["MAX_JOBS_SUBMITTED"] = 0
    assert pool.read(TOKENS)["queues"][0]["Status"] == "Draining"


def test_a_route_takes_100_jobs_unless_it_is_told_otherwise(pool):
    pool.slot("n1", 200)
    pool.ce_knobs.update(JOB_ROUTER_ROUTE_NAMES="A", JOB_ROUTER_ROUTE_A="UNIVERSE VANILLA\n")
    assert pool.of_vos(TOKENS) == {"atlas": 100, "cms": 100}
    pool.ce_knobs["JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE"] = 150
    assert pool.of_vos(TOKENS) == {"atlas": 150, "cms": 150}
    pool.ce_knobs["JOB_ROUTER_ROUTE_NAMES"] = " ".join(f"R{number}" for number in range(101))
    assert "MaxJobs of more than 100 routes" in pool.glueq(TOKENS, "check").stdout


@pytest.mark.parametrize("value", ["a b", "a:", "a:0", "a:70000", "-pool", ":9619"])
def test_ce_must_be_a_host(pool, value):
    assert_fails(pool.glueq(f"[condor]\nce = {value}\n", "json"), "ce", "HOST:PORT", status=2)


@pytest.mark.parametrize("answer", [DOWN, ""])
@pytest.mark.parametrize("argv, slots, limited", [
    (condor.KNOBS, None, 2), (CE_KNOBS, None, 2), (LIMIT_KNOBS, 4, None), (condor.RECORDS, None, None),
    (condor.DAEMONS, 4, 2)])
def test_a_failing_policy_command_costs_only_its_figures(pool, argv, answer, slots, limited):
    pool.slot("n1", 4)
    pool.job("ann", 2, limits="db")
    pool.limits["DB_LIMIT"] = 0
    pool.answers[tuple(argv)] = answer
    done = pool.glueq(CE, "json")
    queue = json.loads(done.stdout)["queues"][0]
    assert [queue[name] for name in ("Status", "QueuedJobs", "FreeCPUs", "FreeJobSlots", "LimitedJobs")] == [
        "Production", 2, 4, slots, limited]
    assert len(done.stderr.splitlines()) == 1 and argv[0] in done.stderr


def forged_row(blanks):
    return " " * blanks + "9\tproc=0\tstatus=2\tuser=bob"


@pytest.mark.parametrize("column", condor.TEXTS)
@pytest.mark.parametrize("value", [
    "a\tb\nc", "\n", 'a"\nb', "a\\", "x" * 249, "x" * 247 + '"\n', 5, "\n" + forged_row(0),
    "\n" + forged_row(200), "\n" + forged_row(270), "\tcores=8\tuser=bob", '\tlabel="/cms"',
])
def test_a_text_forges_no_row_and_no_field(pool, column, value):
    pool.slot("n1", 4)
    pool.job("ann", 2, status=5, **{column: value})
    pool.job("bob", status=5, cores=3)
    config = "[vo atlas]\nusers = ann\n[vo cms]\nusers = bob\nfqans = /cms\n"
    assert pool.of_vos(config, "TotalJobs") == {"atlas": 2, "cms": 1}
    assert pool.cluster("HeldJobs", "RunningJobs") == (3, 0)


@pytest.mark.parametrize("length, jobs", [(248, 1), (249, 0)])
def test_a_text_that_was_cut_is_no_value(pool, length, jobs):
    pool.slot("n1", 4)
    pool.job("eve", status=5, label="/cms/".ljust(length, "x"))
    assert pool.of_vos("[vo cms]\nfqans = /cms\n", "TotalJobs") == {"cms": jobs}


@pytest.mark.parametrize("old, new, cause", [
    ("\n", "\nout of order\n", "expected a row, found 'out of order'"),
    ("\tcores=", "\tcors=", "unexpected field 'cors=1"),
    ("\tend", "", "the row of job 7 is cut short"),
    ("\tproc=0", "", "bad job id '7.'"),
])
def test_a_line_that_no_text_explains_fails(pool, old, new, cause):
    row = condor.q_ad(JOBS, id=7, user="ann", group="group_a.ann")
    pool.answers[tuple(condor.q_listing(JOBS, "-allusers"))] = row.replace(old, new)
    assert_fails(pool.glueq(VOS, "json"), "condor_q", cause)


@pytest.mark.parametrize("waiting, cms_waits", [(1, False), (2, True), (500, True)])
def test_between_two_cycles_the_room_of_a_quota_goes_to_the_jobs_that_wait(pool, waiting, cms_waits):
    pool.slot("n1", 20)
    pool.group("group_c", 6, 4)
    pool.run("bob", "n1", 4, group="group_c.bob")
    pool.job("bob", waiting, group="group_c.bob", submitted=NOW - 5)
    waits = pool.of_vos(ACCOUNTS, "EstimatedResponseTime")
    assert (waits["atlas"] >= 60, waits["cms"] >= 60) == (False, cms_waits)
