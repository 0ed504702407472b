"""glueq send ldap, into a real slapd with GLUE's schemas."""

import os
import signal
import time
from urllib.parse import quote

import pytest
from support import glue, labs, recordings, truth
from support.glue import BUSY, SITE, VO_SECTIONS
from support.program import DATA, assert_fails, run, write

PLAIN = "ldap://127.0.0.1:2170"
ELSEWHERE = "ldap://192.0.2.1:2170"  # the lab's own second address
SERVICE = "GLUE2ServiceID=urn:ogf:ComputingService:ce.example.org,GLUE2GroupID=resource,o=glue"
FOREIGN = {
    "o=grid": """\
dn: GlueCEUniqueID=ce.example.org:8443/cream-slurm-ops,Mds-Vo-name=resource,o=grid
objectClass: GlueCE
GlueCEInfoHostName: ce.example.org

dn: GlueCEUniqueID=ce.example.org:2119/jobmanager-slurm-other,Mds-Vo-name=resource,o=grid
objectClass: GlueCE
GlueCEInfoHostName: other.example.org

dn: GlueLocationLocalID=root,GlueSubClusterUniqueID=ce.example.org,GlueClusterUniqueID=ce.example.org,
 Mds-Vo-name=resource,o=grid
objectClass: GlueLocation
""",
    "o=glue": f"""\
dn: GLUE2ShareID=theirs,{SERVICE}
objectClass: GLUE2Share
GLUE2ShareServiceForeignKey: urn:ogf:ComputingService:ce.example.org
""",
}


class Directory:
    def __init__(self, lab):
        self.lab = lab
        self.etc = lab.directory / "etc"
        self.login = f"bind_dn = o=grid\nglue2_bind_dn = o=glue\npassword_file = {self.etc}/password\n"
        self.trust = f"ca_file = {self.etc}/slapd.pem\n"
        records = (lab.directory / "gip/ldif/default.ldif").read_text().strip().split("\n\n")
        for root in FOREIGN:
            self.add(root, "\n\n".join(text for text in records if text.split("\n")[0].endswith(root)))

    def add(self, root, text):
        password = (self.etc / "password").read_text().strip()
        done = self.lab.run("ldapadd", "-x", "-D", root, "-w", password, input=text + "\n")
        assert done.returncode == 0, done.stderr

    def text(self, *attributes):
        found = [self.lab.run("ldapsearch", "-xLLL", "-b", root, *attributes).stdout for root in FOREIGN]
        return "".join(found).replace("FreeCpus:", "FreeCPUs:")

    def entries(self, *attributes):
        return truth.read_entries(self.text(*attributes))

    def send(self, *args, uri=PLAIN, ldap=None, config=SITE + VO_SECTIONS, recording=BUSY, **options):
        settings = write(self.etc / "glueq.conf", f"{config}[ldap]\n{self.login if ldap is None else ldap}")
        words = ["-c", settings, "--replay", recording, *args, "send", "ldap", uri]
        return self.lab.glueq(*words, user=None, **options)

    def push(self, *args, **options):
        done = self.send(*args, **options)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.fixture
def directory():
    with labs.lab("bdii") as lab:
        lab.control("up")
        yield Directory(lab)


@pytest.mark.parametrize(
    "uri, more",
    [(PLAIN, ""), (PLAIN, "starttls = yes\n"), (ELSEWHERE, ""), ("ldaps://192.0.2.1:2171", "")],
    ids=["loopback", "StartTLS", "StartTLS unasked", "ldaps"],
)
def test_true_figures_arrive(directory, uri, more):
    directory.push(uri=uri, ldap=directory.login + directory.trust + more)
    truth.assert_published("ldif", directory.text(), truth.read_truth(BUSY / "truth.tsv"))
    glue.assert_vo_truth(directory.entries(), BUSY)


def test_ldapi_needs_no_password(directory):
    uri = "ldapi://" + quote(str(directory.lab.directory / "var/ldapi"), safe="")
    directory.push(uri=uri, ldap="", config=SITE + "glue = 1\n")
    truth.assert_published("ldif", directory.text(), truth.read_truth(BUSY / "truth.tsv"))


def test_figures_arrive_past_the_size_limit(directory):
    limited = f"bind_dn = o=infosys\npassword_file = {directory.etc}/password\n"
    directory.push(ldap=limited, recording=DATA / "slurm/idle")
    assert_fails(directory.send(ldap=limited), "Size limit exceeded", "not deleted")
    truth.assert_published("ldif", directory.text(), truth.read_truth(BUSY / "truth.tsv"))
    glue.assert_vo_truth(directory.entries(), BUSY)


def test_a_password_file_as_notepad_saves_it(directory):
    password = directory.etc / "password"
    write(password, "\ufeff" + password.read_text().strip() + "\r\n")
    directory.push()


def test_a_password_goes_only_to_a_checked_server(directory):
    stranger = directory.etc / "stranger.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=stranger"
    assert run(*request.split(), "-keyout", directory.etc / "stranger.key", "-out", stranger).returncode == 0
    distrust = f"ca_file = {stranger}\n"
    for uri, more, words in [
        (ELSEWHERE, "starttls = no\n", "only over TLS"),
        (ELSEWHERE, "", "certificate"),
        (ELSEWHERE, distrust, "certificate"),
        (PLAIN, distrust + "starttls = yes\n", "certificate"),
        ("ldaps://127.0.0.1:2171", distrust, "certificate"),
        ("ldaps://127.0.0.2:2171", directory.trust, "certificate"),  # not among its names
    ]:
        done = directory.send(uri=uri, ldap=directory.login + more, env={"LDAPTLS_REQCERT": "never"})
        assert done.returncode != 0 and words in done.stderr, (uri, more)
    assert not glue.ces(directory.entries())


def test_refusals_are_named(directory):
    wrong = write(directory.etc / "wrong", "guess\n")
    wrong.chmod(0o644)
    done = directory.send(ldap=f"bind_dn = o=grid\npassword_file = {wrong}\n")
    assert_fails(done, PLAIN, "bind as o=grid", "Invalid credentials")
    assert "everyone may read" in done.stderr and "guess" not in done.stderr
    assert_fails(directory.send(ldap=""), "cannot add GlueCEUniqueID=", "more)")
    assert_fails(directory.send(uri="ldap://127.0.0.1:2169"), "cannot connect")
    assert_fails(directory.send(config=SITE + "base = Mds-Vo-name=absent,o=grid\n"), "has no Mds-Vo-name")
    assert glue.shares(directory.entries()), "one tree's failure stopped the other"


def test_a_hung_server_meets_the_deadline(directory):
    pid = int((directory.lab.directory / "var/slapd.pid").read_text())
    os.kill(pid, signal.SIGSTOP)
    try:
        for uri in (ELSEWHERE, "ldaps://127.0.0.1:2171"):
            start = time.monotonic()
            assert_fails(directory.send("--timeout", "1", uri=uri), "timed out after 1 s")
            assert time.monotonic() - start < 10
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_removed_queue_goes_and_foreign_entries_stay(directory, tmp_path):
    directory.push(recording=DATA / "slurm/idle")
    ours = directory.entries()
    for root, text in FOREIGN.items():
        directory.add(root, text)
    foreign = {dn: entry for dn, entry in directory.entries().items() if dn not in ours}
    assert len(foreign) == 4

    directory.push()
    stamps = directory.entries("entryCSN")
    directory.push()
    assert directory.entries("entryCSN") == stamps, "an unchanged entry was written"
    glue.assert_vo_truth({dn: entry for dn, entry in directory.entries().items() if dn in ours}, BUSY)

    directory.push(recording=glue.with_queues(tmp_path / "fewer", ["long"]), config=SITE + "[vo cms]\n")
    left = directory.entries()
    assert {dn: left.pop(dn) for dn in foreign} == foreign
    assert glue.ces(left).keys() == {"long"}
    assert glue.views(left).keys() == glue.shares(left).keys() == {("long", "cms")}
    assert len(glue.of_class(left, "GLUE2MappingPolicy")) == 1
    assert len(glue.only(left, "GlueCluster")["GlueClusterService"]) == 1


def test_awkward_names_come_and_go(directory, tmp_path):
    recording = glue.with_queues(tmp_path / "odd", glue.AWKWARD_NAMES)
    for _ in range(2):
        directory.push(recording=recording)
    assert glue.ces(directory.entries()).keys() == {names[0] for names in glue.AWKWARD_NAMES.values()}
    directory.push()
    glue.assert_vo_truth(directory.entries(), BUSY)


def test_a_failed_query_deletes_nothing(directory, tmp_path):
    state = ["--state-dir", tmp_path]
    directory.push(*state, config=SITE + "[vo cms]\n")
    directory.push()
    before = directory.entries()
    down = recordings.copy(DATA / "slurm/down", tmp_path / "down")
    recordings.set_time(down, recordings.time_of(BUSY) + 6000)
    assert directory.send(*state, recording=down, config=SITE + "[vo cms]\n").returncode == 1
    after = directory.entries()
    assert after.keys() == before.keys()
    glue.assert_no_data({dn: entry for dn, entry in after.items() if "cms" in dn or entry != before[dn]})
