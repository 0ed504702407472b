"""A real Slurm, asked by an unprivileged account."""

import json

import pytest

from support import labs, truth
from support.program import assert_fails, by_name, glueq, write


@pytest.fixture(scope="module")
def busy():
    with labs.lab("slurm") as lab:
        lab.control("load", "busy")
        yield lab


def slurm(lab, *args):
    return lab.glueq("--backend", "slurm", *args)


def signal_controller(lab, name):
    assert lab.run("sh", "-c", f"kill -{name} $(cat /run/slurmctld.pid)").returncode == 0


def assert_no_client_left(lab):
    assert lab.run("pgrep", "-u", "edguser").stdout == ""


@pytest.mark.parametrize("scenario", ["idle", "awkward"])
def test_scenario(scenario):
    with labs.lab("slurm") as lab:
        lab.control("load", scenario)
        truth.assert_true(lab.truth, lambda form: slurm(lab, form))


UNUSUAL = """
node spec 4 real CoreSpecCount=1; node tiny 4 real RealMemory=1; node wn1 8; node wn2 8; node off 4 cloud
conf[-1]+=" State=CLOUD"
conf+=(SuspendProgram=/bin/true ResumeProgram=/bin/true SuspendTime=3000 ResumeTimeout=3000 PrivateData=cloud)
queue full 3600 "spec tiny"; queue a 3600 "wn1 wn2"; queue b 3600 wn2; queue cloud 3600 off
boot
running atlas001 full spec 3; health[spec]=blocked
running atlas001 full tiny 1 --mem 0; health[tiny]=blocked
running cms001 a wn2 2
suspended alice001 a wn1 4
submit cms001 a,b -n 8 -N 1 -w wn2 -a 1-7%2
scontrol hold "${id}_2"; scontrol update JobId="${id}_3" StartTime=now+1day
count queued cms001 a,b 5 8; count held cms001 a,b 1 8; count deferred cms001 a,b 1 8
id=$(as atlas001 sbatch --parsable -o /dev/null -b now+1day -p a -n 1 : -p b -n 2 /etc/slurm/job)
count deferred atlas001 a 1 1; count deferred atlas001 b 1 2
waiting held ops001 a 1 2000000000 -H
waiting deferred ops001 a 1 1 -b now+2000000000weeks
waiting deferred ops001 a 1 1 -b uts67768036191676800
settle
submit ops001 cloud; await 20 in_state "$id" CONFIGURING; occupy off 1; count running ops001 cloud 1 1
"""


def test_unusual_nodes_and_requests():
    with labs.lab("slurm") as lab:
        lab.control("load", write(lab.directory / "scenario", UNUSUAL))
        truth.assert_true(lab.truth, lambda form: slurm(lab, form))


def test_busy_whatever_the_callers_variables(busy):
    hostile = {"SQUEUE_USERS": "root", "SINFO_PARTITION": "short", "SLURM_TIME_FORMAT": "relative"}
    truth.assert_true(busy.truth, lambda form: busy.glueq("--backend", "slurm", form, env=hostile))


@pytest.mark.parametrize("key", ["groups = {}", "users = {}001"])
def test_vos_live_and_from_a_recording(busy, key, tmp_path):
    groups = ("atlas", "cms", "alice", "ops")
    config = write(busy.directory / "conf", "".join(f"[vo {vo}]\n{key.format(vo)}\n" for vo in groups))
    recording = tmp_path / "recording"
    assert busy.glueq("--backend", "slurm", "-c", config, "record", recording, user=None).returncode == 0
    # Outside the lab its accounts do not exist.
    for done in (slurm(busy, "-c", config, "json"), glueq("-c", config, "--replay", recording, "json")):
        queues = by_name(json.loads(done.stdout)["queues"])
        for row in truth.read_table(busy.directory / "groups.tsv"):
            vo = by_name(queues[row["queue"]]["vos"])[row["group"]]
            assert vo["RunningJobs"] == int(row["running_or_exiting"])
            assert vo["WaitingJobs"] == int(row["all_others"])


def test_cron_bdii_and_root_share_one_state_directory(busy):
    state = busy.directory / "state"
    assert busy.run("install", "-d", "-o", "edguser", state).returncode == 0
    config = write(busy.directory / "cron.conf", "[snapshot]\nmax_age = 1h\n")
    options = ("--backend", "slurm", "-c", config, "--state-dir", state)
    done = busy.glueq(*options, "snapshot", umask=0o077)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")

    def contents():
        return {path: path.read_bytes() for path in state.rglob("*") if path.is_file()}

    before = contents()
    signal_controller(busy, "STOP")
    try:
        for account in ("ops001", None):
            truth.assert_true(busy.truth, lambda form: busy.glueq(*options, form, user=account))
    finally:
        signal_controller(busy, "CONT")
    for account in ("ops001", None):
        assert busy.glueq("--backend", "slurm", "--state-dir", state, "json", user=account).stderr == ""
        assert "another account" in busy.glueq(*options, "snapshot", user=account).stderr
    assert contents() == before


def test_hung_controller(busy):
    signal_controller(busy, "STOP")
    try:
        assert_fails(slurm(busy, "--timeout", "2", "ldif"), "timeout of 2 s")
        assert_no_client_left(busy)
    finally:
        signal_controller(busy, "CONT")


def test_private_data_then_a_stopped_controller(busy):
    hide = "echo PrivateData=jobs >>/etc/slurm/slurm.conf && scontrol reconfigure"
    assert busy.run("sh", "-c", hide).returncode == 0
    assert_fails(slurm(busy, "json"), "PrivateData")
    assert_fails(busy.glueq("--backend", "slurm", "json", user="atlas001"), "PrivateData")
    seen_by_root = truth.read_json(busy.glueq("--backend", "slurm", "json", user=None).stdout)
    assert seen_by_root["short"]["TotalJobs"] == truth.read_truth(busy.truth)["short"]["TotalJobs"]

    signal_controller(busy, "KILL")
    assert_fails(slurm(busy, "ldif"), "status 1", "Unable to contact slurm controller")
    assert_no_client_left(busy)
