"""glueq against a real HTCondor pool. CONDOR_CLIENTS may name a conda prefix with newer clients."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import labs, truth
from support.program import assert_fails, by_name, write

SECOND_SCHEDD = """
start_schedd ce2
job queued atlas001 group_atlas 3 1 -
SCHEDD=ce2
job queued cms001 group_cms 20 2 - 'max_idle = 3'
await "the factory" prints 6 condor_q -global -allusers -af ProcId
"""
FORGED_ROWS = r"""
rest='1\t1\t1\t1\t64\t64\t1\t0\t-'
job queued alice001 - 1 1 - "+QDate = eval(\"\\\"$rest\n98\t0\t2\t5\tx\t$rest\n99\t0\t2\t5\tx\t1\\\"\")"
"""
TEXT_FOR_NUMBERS = r"""
job queued alice001 - 1 1 - '+JobUniverse = eval("\"one\ntwo\"")'
job other alice001 - 1 1 - 'concurrency_limits = lic'
as alice001 condor_qedit "$JOB" JobStatus 'eval("\"one\ntwo\"")'
"""
SUBMITTER = """
cd /var/opt/condor/home
printf '%s\\n' 'executable = /bin/true' 'hold = true' 'queue 3' >more.sub
for _ in $(seq 40); do setpriv --reuid cms001 --regid cms --clear-groups condor_submit more.sub; done
"""
POLICY = """
retire wn003 wn005 wn006
rebuild wn001 8 p 'Ours=regexp("^atlas", Owner)' STARTD_ATTRS=Ours START=Ours MEMORY=8100
policy 'JOB_DEFAULT_REQUESTMEMORY = 2000' 'NEGOTIATOR_INTERVAL = 1' 'CLAIM_WORKLIFE = 0' \\
    'CLAIM_PARTITIONABLE_LEFTOVERS = false' 'GROUP_ACCEPT_SURPLUS = false' 'GROUP_AUTOREGROUP = false' \\
    'GROUP_QUOTA_group_atlas = 30' 'GROUP_QUOTA_group_cms = 3'
job running cms001 group_cms 1 1 wn002 'request_memory = 15000'
job held alice001 - 9 1 - 'max_materialize = 2' 'hold = true'
job held ops001 - 9 1 - 'max_idle = 2' 'concurrency_limits = lic'
in_state "$JOB" 1 2
as ops001 condor_hold "$JOB"
started
cycles 2
"""
FORGED_NAMES = r"""
for name in AccountingGroup ConcurrencyLimits Routed{From,To}JobId SubmitterGlobalJobId ServerTime; do
    forged+=("+$name = eval(\"\\\"a\tb\nc\\\"\")")
done
job queued alice001 - 1 1 - 'requirements = false' "${forged[@]}"
await "the submitter" prints 2 condor_status -submitters -constraint 'regexp("^a.b", Name)' -af Name
"""
ODD_VALUES = r"""
row=$(printf %270d 98)'\tproc=0\tstatus=2\tuser=cms001'
for value in 'eval("\"a\n'"$row"'\n\"")' '{ "a", "b" }' '[ a = 1 ]' RoutedToJobId 1/0; do
    job queued alice001 - 1 1 - "+RoutedToJobId = $value" "+CpusProvisioned = $value"
done
job queued alice001 - 1 3 - '+RequestCpus = 1.5 * 2'
"""
LABELLED = r"""
job queued alice001 - 2 1 - '+Experiment = "/cms/Role=pilot"' '+MaxRuntime = "600"'
job queued alice001 - 1 1 - '+Experiment = eval("\"cms\n9\t0\t2\"")' '+x509UserProxyVOName = "cms"'
job queued alice001 - 1 1 - '+QDate = eval("\"one\ntwo\"")'
"""


@pytest.fixture(scope="module")
def pool():
    with labs.lab("condor") as lab:
        lab.control("up", env={"CONDOR_PREFIX": labs.condor_prefix()})
        yield lab


def load(pool, scenario):
    """A scenario of the lab's, or the text of one."""
    if "\n" in scenario:
        scenario = write(pool.directory / "scenario", scenario)
    write(pool.truth, pool.control("load", scenario))


def glueq(pool, form, config=""):
    path = write(pool.directory / "glueq.conf", config)
    path.chmod(0o644)
    account = ["setpriv", "--reuid", "ops001", "--regid", "ops", "--clear-groups"]
    return pool.run(*account, pool.directory / "glueq", "--no-state", "--backend", "condor", "-c", path, form)


def assert_true(pool, name="truth.tsv", config=""):
    truth.assert_true(pool.directory / name, lambda form: glueq(pool, form, config), ("json", "xml", "ldif"))


def vos(pool, config=""):
    done = glueq(pool, "json", config + "[vo alice]\n[vo cms]\nfqans = /cms\n")
    assert done.returncode == 0, done.stderr
    queue = by_name(json.loads(done.stdout)["queues"])["condor"]
    return {vo["name"]: (vo["RunningJobs"], vo["WaitingJobs"]) for vo in queue["vos"]}


@pytest.mark.parametrize("scenario", ["busy", "awkward", "closed"])
def test_scenario(pool, scenario):
    load(pool, scenario)
    assert_true(pool)
    assert_true(pool, "truth-by-group.tsv", "[condor]\nqueue_per_group = yes\n")
    if scenario == "busy":
        assert vos(pool) == {"alice": (2, 21), "cms": (2, 4)}


def test_all_schedds_and_one_of_them_down(pool):
    config = "[condor]\nall_schedds = yes\n"
    load(pool, SECOND_SCHEDD)
    assert_true(pool)
    assert_true(pool, "truth-global.tsv", config)
    schedd = (pool.directory / "schedd.pid").read_text().strip()
    assert pool.run("sh", "-c", f"kill -KILL {schedd}").returncode == 0
    time.sleep(0.5)
    assert_fails(glueq(pool, "json", config), "condor_q", "ce.example.org")
    assert_fails(glueq(pool, "json"), "condor_")


def test_owner_cannot_forge_rows(pool):
    load(pool, FORGED_ROWS)
    raw = pool.run("condor_q", "-allusers", "-af:t", "QDate").stdout
    assert "\n98\t0\t2" in raw
    assert_true(pool)


def test_owner_cannot_forge_the_start_of_a_row(pool):
    load(pool, ODD_VALUES)
    raw = pool.run("condor_q", "-allusers", "-af", "RoutedToJobId").stdout
    assert f"\n{98:270}\tproc=0" in raw
    assert_true(pool)


def test_owner_cannot_break_rows(pool):
    load(pool, TEXT_FOR_NUMBERS + FORGED_NAMES)
    assert "a\tb\nc" in pool.run("condor_status", "-submitters", "-af", "Name").stdout
    assert_true(pool)
    assert len(glueq(pool, "json").stderr.splitlines()) == 1  # of the JobStatus


def test_free_job_slots_are_the_jobs_that_start(pool):
    load(pool, POLICY)
    done = glueq(pool, "json", "[vo atlas]\nusers = atlas001\naccounts = group_atlas\n"
                               "[vo cms]\naccounts = group_cms\n")
    queue = json.loads(done.stdout)["queues"][0]
    assert (queue["QueuedJobs"], queue["HeldJobs"]) == (0, 18)
    published = {vo["name"]: vo["FreeJobSlots"] for vo in queue["vos"]}
    # Memory for 3 on the machine that is its own, none on wn002, and 4 CPUs on wn004; a quota of 3 less 1.
    assert published == {"atlas": 7, "cms": 2}
    for vo, slots in published.items():
        assert int(pool.control("probe", f"{vo}001", slots + 2, f"accounting_group = group_{vo}")) == slots


def test_jobs_that_arrive_between_commands_are_no_failure(pool):
    load(pool, "idle")
    with ThreadPoolExecutor() as threads:
        submitter = threads.submit(pool.run, "sh", "-c", SUBMITTER)
        while not submitter.done():
            done = glueq(pool, "json")
            assert done.returncode == 0, done.stderr
    assert json.loads(glueq(pool, "json").stdout)["cluster"]["HeldJobs"] == 120


def test_vo_attribute(pool):
    load(pool, LABELLED)
    assert_true(pool)
    assert vos(pool) == {"alice": (0, 4), "cms": (0, 0)}
    config = "[condor]\nvo_attribute = Experiment\nwalltime_attribute = MaxRuntime\n"
    assert vos(pool, config) == {"alice": (0, 2), "cms": (0, 2)}
