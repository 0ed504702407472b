"""Learning from the accounting of real schedulers, as an unprivileged account."""

import re
import time

from support import labs
from support.program import write

# In each, one job fills a queue for three seconds, three more wait for it, and one is cancelled.
SLURM = """
node wn1 2; queue grid 3600 wn1 Default=YES
accounting "atlas=1 cms=1"
boot
as atlas001 sbatch -o /dev/null -n 2 -t 5 --wrap 'sleep 3'
as cms001 sbatch -o /dev/null -a 1-3 --wrap true
id=$(as cms001 sbatch --parsable -o /dev/null -n 2 --wrap true)
scancel "$id"
accounted() { [[ $(sacct -aXn -o State | grep -c 'COMPLETED\\|CANCELLED') == 5 ]]; }
await 120 accounted
"""
SGE = """
run() { as "$1" "$BIN/qsub" -terse -o /dev/null -j y -b y -q ops "${@:2}"; }
run atlas001 -pe smp 2 -l h_rt=600 /bin/sleep 3
run cms001 -t 1-3 /bin/true
qdel "$(run cms001 -l lic=1 /bin/true)"
await "the accounting" sh -c 'test "$(qacct -j | grep -c ^jobnumber)" = 4'
"""
CONDOR = """
job none atlas001 group_atlas 1 4 wn004 'arguments = 3'
job none cms001 group_cms 3 1 wn004 'arguments = 0'
job none cms001 - 1 1 - 'concurrency_limits = lic'
condor_rm "$JOB"
await "the history" prints 5 condor_history -af ProcId
"""


def state_in(lab):
    """A place where glueq's account can make state directories."""
    parent = lab.directory / "states"
    parent.mkdir(exist_ok=True)
    parent.chmod(0o777)
    return parent


def assert_learns(lab, backend, jobs, user, *options):
    state = "--backend", backend, "--state-dir", state_in(lab) / "learned", *options
    time.sleep(1)  # a job counts from the second after its submission
    done = lab.glueq(*state, "learn", user=user)
    assert (done.returncode, done.stderr) == (0, "")
    assert f"Learned from {jobs} new jobs." in done.stdout and "The last week's 4 jobs" in done.stdout
    # ARC says ten minutes or more, and the jobs waited seconds.
    assert float(re.search(r"^ARC +([\d.]+)x", done.stdout, re.MULTILINE)[1]) > 3
    assert f"Learned from 0 new jobs; {jobs} came" in lab.glueq(*state, "learn", user=user).stdout
    done = lab.glueq(*state, "json", user=user)
    assert (done.returncode, done.stderr) == (0, "")


def assert_a_finished_job_teaches(lab, backend, user, cancel, come_and_go):
    """A job waits, and `pending` has a typical wait for it only once another's wait is learned.
    One that was cancelled as it waited has none."""
    def shows_typical():
        time.sleep(1)
        done = lab.glueq("--backend", backend, "--state-dir", state_in(lab) / "live", "pending", user=user)
        assert (done.returncode, done.stderr) == (0, "") and "cms001" in done.stdout
        return "TYPICAL" in done.stdout

    assert not shows_typical()
    assert cancel().returncode == 0
    assert not shows_typical()
    assert come_and_go().returncode == 0
    assert shows_typical()


def test_slurm():
    with labs.lab("slurm") as lab:
        lab.control("load", write(lab.directory / "scenario", SLURM))
        config = write(lab.directory / "glueq.conf", "[vo atlas]\n[vo cms]\n")
        assert_learns(lab, "slurm", 5, "edguser", "--config", config)

        def submit(*options):
            return lab.run("sbatch", "-o", "/dev/null", *options, user="cms001")
        assert submit("-t", "50", "--wrap", "sleep 9999").returncode == 0
        assert lab.run("sh", "-c", "until squeue -ht R | grep -q .; do sleep 0.2; done").returncode == 0
        assert submit("-n", "2", "--wrap", "true").returncode == 0
        cancel = "scancel $(sbatch --parsable -o /dev/null -n 2 --wrap true)"
        assert_a_finished_job_teaches(lab, "slurm", "edguser",
                                      lambda: lab.run("sh", "-c", cancel, user="cms001"),
                                      lambda: submit("-t", "1", "--wait", "--wrap", "true"))


def test_sge():
    """A job that is deleted as it waits has no record."""
    with labs.lab("sge") as lab:
        lab.control("up")
        lab.control("load", write(lab.directory / "scenario", SGE))
        assert_learns(lab, "sge", 4, "ops001")


def test_condor():
    with labs.lab("condor") as lab:
        lab.control("up", env={"CONDOR_PREFIX": labs.condor_prefix()})
        lab.control("load", write(lab.directory / "scenario", CONDOR))
        config = write(lab.directory / "glueq.conf", "[condor]\nqueue_per_group = yes\n"
                       "[vo atlas]\naccounts = group_atlas\n[vo cms]\n")
        assert_learns(lab, "condor", 5, "ops001", "--config", config)

        def submit(script):
            return lab.run("sh", "-c", "cd /var/opt/condor/home && " + script, user="cms001")
        job = "condor_submit executable=/bin/sleep transfer_executable=false request_memory=128"
        assert submit(f"{job} arguments=9999 request_cpus=8 -queue 3").returncode == 0
        accounted = "until [ $(condor_history -af ProcId | wc -l) = {} ]; do sleep 0.2; done".format
        cancel = f"condor_rm $({job} request_cpus=8 -terse -queue 1 | cut -d. -f1)"
        assert_a_finished_job_teaches(lab, "condor", "ops001", lambda: submit(f"{cancel} && {accounted(6)}"),
                                      lambda: submit(f"{job} arguments=0 -queue 1 && {accounted(7)}"))
