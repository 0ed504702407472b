"""Real jobs in a real Slurm, published through a real BDII."""

import shutil
import time

import pytest
from support import glue, labs, truth
from support.program import TOP, assert_fails, write

SEARCH = "for base in o=grid o=glue; do ldapsearch -x -LLL -o ldif-wrap=no -b $base; done"
REFUSED = {("ops", vo) for vo in glue.VOS if vo != "ops"}  # by the partition's AllowGroups


class Bdii:
    """A BDII beside the lab's Slurm. All of it runs unprivileged, as one account."""

    def __init__(self, slurm, name):
        self.slurm = slurm
        self.home = slurm.directory / name
        self.state = self.home / "state"
        self.state.mkdir(parents=True)
        self.script = shutil.copy(TOP / "tests/live/labs/bdii", self.home)
        assert slurm.run("chown", "-R", "edguser", self.home).returncode == 0

    def control(self, verb, *args):
        environment = ["env", "BDII_LAB_NETNS=0", f"PATH={self.slurm.directory}:/usr/bin:/bin"]
        done = self.slurm.run(*environment, self.script, verb, self.home, *args, user="edguser")
        assert done.returncode == 0, done.stderr
        return done.stdout

    def install(self, role, config):
        shutil.copy(TOP / f"contrib/bdii/glueq-{role}", self.home / "gip" / role)
        self.configure(config)

    def configure(self, config, stale_after=600):
        """The lab has an /etc of its own."""
        text = f"{config}\n[scheduler]\nbackend = slurm\n"
        text += f"[snapshot]\nstate_dir = {self.state}\nstale_after = {stale_after}\n"
        assert self.slurm.run("cp", write(self.home / "glueq.conf", text), "/etc/glueq.conf").returncode == 0

    def cycle(self):
        """What clients see after one bdii-update cycle, which fails if anything is rejected."""
        self.control("update")
        self.text = self.control("run", "sh", "-c", SEARCH).replace("FreeCpus:", "FreeCPUs:")
        return truth.read_entries(self.text)

    def complaints(self):
        return [line for line in (self.home / "var/update.log").read_text().splitlines() if "glueq: " in line]

    def assert_true(self):
        entries = self.cycle()
        assert not self.complaints()
        glue.assert_vo_truth(entries, self.slurm.directory, REFUSED)
        truth.assert_published("ldif", self.text, truth.read_truth(self.slurm.truth))


@pytest.fixture(scope="module")
def slurm():
    with labs.lab("slurm") as lab:
        lab.control("load", "busy")
        yield lab


@pytest.fixture
def bdii(slurm, tmp_path):
    made = Bdii(slurm, tmp_path.name)
    made.control("up")
    yield made
    made.control("down")


def install_plugin(bdii):
    static = write(bdii.home / "gip/ldif/site.ldif", glue.static_ldif(truth.read_truth(bdii.slurm.truth)))
    old = write(bdii.home / "scheduler.conf", f"[Main]\nstatic_ldif_file: {static}\nvomap:\n  cms:cms\n")
    bdii.install("plugin", f"[ce]\nscheduler_conf = {old}\n")
    return static


def test_plugin(bdii):
    static = install_plugin(bdii)
    bdii.assert_true()
    bdii.assert_true()

    # Without an answer and with old state, the static counts must not come back.
    failing = write(bdii.home / "squeue", "#!/bin/sh\nexit 1\n")
    failing.chmod(0o755)
    bdii.configure(f"[ce]\nstatic_ldif = {static}\n[scheduler]\npath = {bdii.home}", stale_after=0)
    glue.assert_no_data(bdii.cycle())


def test_awkward_names(bdii):
    recording = glue.with_queues(bdii.home / "recording", glue.AWKWARD_NAMES)
    bdii.install(
        "provider",
        "[ce]\nhost = ce.gdn\nos_name = dn: é\ncluster_id = a,b+c=d\nbase = Mds-Vo-name=local,o=grid\n"
        f"[vo cdn]\nfqans = /a/Role=x /b /B\n[scheduler]\nreplay = {recording}\n",
    )
    first = bdii.cycle()
    assert bdii.cycle() == first
    for change in ("add", "delete"):
        assert "glue" not in (bdii.home / f"var/{change}.ldif").read_text().lower()
    for cpus, (in_glue1, in_glue2) in enumerate(glue.AWKWARD_NAMES.values(), 1):
        assert glue.views(first)[in_glue1, "cdn"]["FreeJobSlots"] == str(cpus)
        assert glue.shares(first)[in_glue2, "cdn"]["FreeSlots"] == str(cpus)


def test_cron_bdii_and_monalisa_as_three_accounts(bdii, slurm):
    def as_account(user, command):
        return slurm.run("env", "-i", slurm.directory / "glueq", command, user=user)

    def files():
        return {path: (path.stat().st_uid, path.stat().st_mtime_ns) for path in bdii.state.rglob("*")}

    install_plugin(bdii)
    site = f"[ce]\nscheduler_conf = {bdii.home}/scheduler.conf\n"
    assert slurm.run("chown", "ops001", bdii.state).returncode == 0
    done = as_account("ops001", "snapshot")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    written = files()

    # The scheduler is out of reach from here on.
    site += "[scheduler]\npath = /nonexistent\n"
    bdii.configure(site + "[snapshot]\nmax_age = 1h")
    bdii.assert_true()
    truth.assert_published("xml", as_account("cms001", "xml").stdout, truth.read_truth(slurm.truth))

    bdii.configure(site)
    glue.assert_vo_truth(bdii.cycle(), slurm.directory, REFUSED)
    assert_fails(as_account("cms001", "xml"), "/nonexistent")
    bdii.configure(site, stale_after=0)
    glue.assert_no_data(bdii.cycle())
    assert files() == written


def test_provider_through_an_outage(bdii, slurm):
    config = (TOP / "contrib/bdii/egi-site.conf").read_text().partition("[queue")[0]
    bdii.install("provider", config)
    bdii.assert_true()
    bdii.assert_true()
    before = truth.read_entries(bdii.text)

    stop = 'pid=$(cat /run/slurmctld.pid); kill "$pid"; while kill -0 "$pid"; do sleep 0.1; done'
    slurm.run("sh", "-c", stop)
    impatient = config + "[scheduler]\ntimeout = 2\n"
    bdii.configure(impatient)
    assert bdii.cycle() == before
    assert bdii.complaints()

    bdii.configure(impatient, stale_after=1)
    glue.assert_no_data(bdii.cycle())

    bdii.configure(config)
    # -R keeps the partitions' states.
    assert slurm.run("sh", "-c", "/usr/sbin/slurmctld -R </dev/null >/dev/null 2>&1").returncode == 0
    deadline = time.monotonic() + 60
    while slurm.run("squeue").returncode != 0:
        assert time.monotonic() < deadline
    bdii.assert_true()


SHORT_OF_MEMORY = """
setting DefMemPerCPU=2000
node wn1 16 real RealMemory=64000; node wn2 8 real RealMemory=12000 MemSpecLimit=3000
queue grid 86400 "wn1 wn2" Default=YES
boot
running cms001 grid wn1 4 --mem 57000
confirm
"""


def test_the_free_slots_in_ldap_are_the_jobs_that_start():
    with labs.lab("slurm") as lab:
        lab.control("load", write(lab.directory / "scenario", SHORT_OF_MEMORY))
        bdii = Bdii(lab, "bdii")
        bdii.control("up")
        bdii.install("provider", "[ce]\nhost = ce.example.org\n[vo atlas]\n")
        entries = bdii.cycle()
        assert not bdii.complaints()
        # 20 CPUs are idle, but 7,000 MB and 9,000 MB hold 3 and 4 jobs.
        assert glue.ces(entries)["grid"]["GlueCEStateFreeCPUs"] == ["20"]
        slots = glue.views(entries)["grid", "atlas"]["FreeJobSlots"]
        assert slots == glue.shares(entries)["grid", "atlas"]["FreeSlots"] == "7"
        assert lab.control("probe", "atlas001", "grid").split() == [slots, "Resources"]
