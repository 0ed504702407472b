"""`snapshot`, the stored figures, and outages."""

import json
import os
import shutil
import socket
from urllib.parse import quote

import pytest

from support import recordings, truth
from support.program import DATA, GLUEQ, assert_fails, figures, glueq, output, run, write

BUSY = DATA / "slurm/busy"
NOW = recordings.time_of(BUSY)
FILES = ("ldif", "xml", "json", "statuscmd", "prometheus", "report")


class Site:
    """Stand-ins that log each query, and fail while the file `down` exists."""

    def __init__(self, path):
        self.path, self.state = path, path / "state"
        recordings.stand_ins(DATA / "slurm/busy-24.11", path / "bin", lambda argv, recorded: (
            f"[ ! -e {path}/down ] || {{ echo controller down >&2; exit 1; }}\n"
            f"echo {argv[-1]!r} >>{path}/log; cat {recorded}"))
        self.configure("")

    def configure(self, snapshot):
        write(self.path / "conf", f"[scheduler]\npath = {self.path}/bin\n[snapshot]\n{snapshot}")

    def glueq(self, *args, **options):
        return glueq("-c", self.path / "conf", "--state-dir", self.state, *args, **options)

    def queries(self):
        return (self.path / "log").read_text().count("partition")


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def outage_at(tmp_path, now):
    copy = recordings.copy(DATA / "slurm/down", tmp_path / f"down{now}")
    recordings.set_time(copy, now)
    return copy


def test_one_query_feeds_everything_in_silence(site):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.setblocking(False)
        files = "".join(f"{name} = {site.path / name}\n" for name in FILES)
        site.configure(f"{files}apmon = 127.0.0.1:{udp.getsockname()[1]}")
        done = site.glueq("snapshot", umask=0o077)
        assert (done.returncode, done.stdout, done.stderr, site.queries()) == (0, "", "", 1)
        assert b"RunningJobs" in udp.recv(9000)
    for form, read in (("ldif", truth.read_ldif), ("xml", truth.read_xml), ("json", truth.read_json)):
        assert read((site.path / form).read_text())["long"]["WaitingJobs"] == "35"
    for path in (*(site.path / name for name in FILES), site.state / "snapshot.json"):
        assert path.stat().st_size > 0 and path.stat().st_mode & 0o777 == 0o644
    assert list(site.state.glob("history/*/*.log"))


def test_a_failing_destination_does_not_stop_the_others(site):
    os.mkfifo(site.path / "fifo")
    site.configure(f"xml = /nonexistent/x\nldif = {site.path}/fifo\njson = {site.path}/json\n"
                   f"ldap = ldapi://{quote(str(site.path / 'absent'), safe='')}")
    done = site.glueq("snapshot")
    assert done.returncode == 1 and "/nonexistent/x" in done.stderr and len(done.stderr.splitlines()) == 3
    assert (site.path / "fifo").is_fifo()
    assert json.loads((site.path / "json").read_text())["cluster"]["RunningJobs"] == 13


def test_an_outage_leaves_no_figure_that_looks_current(site):
    site.configure("".join(f"{name} = {site.path / name}\n" for name in FILES))
    site.glueq("snapshot")
    (site.path / "down").touch()
    assert_fails(site.glueq("snapshot"), "controller down")
    assert [(site.path / name).read_text() for name in ("xml", "json")] == ["", ""]
    assert {line.partition("\t")[2] for line in (site.path / "statuscmd").open()} == {"Up\t0\n", ""}
    assert (site.path / "prometheus").read_text().endswith("glueq_up 0\n")
    assert truth.read_ldif((site.path / "ldif").read_text())["long"]["RunningJobs"] == "4"
    for command in ("status", "nodes", "xml", "json"):
        assert_fails(site.glueq(command), "controller down")


def test_a_replay_touches_neither_destinations_nor_configured_state(site):
    site.configure(f"json = {site.path}/json\nstate_dir = {site.state}")
    assert run(GLUEQ, "-c", site.path / "conf", "--replay", BUSY, "snapshot").returncode == 0
    assert not (site.path / "json").exists() and not site.state.exists()


def test_a_fresh_snapshot_spares_the_scheduler(site):
    site.configure("max_age = 1h")
    site.glueq("snapshot")
    answers = [site.glueq(command) for command in ("json", "xml", "ldif", "status", "prometheus")]
    assert [done.returncode for done in answers] == [0] * 5 and site.queries() == 1
    assert truth.read_json(answers[0].stdout)["long"]["WaitingJobs"] == "35"
    site.glueq("snapshot")
    assert site.queries() == 2
    site.configure("max_age = 1h\n[vo atlas]")
    assert json.loads(site.glueq("json").stdout)["queues"][0]["vos"] and site.queries() == 3


@pytest.mark.parametrize("age, fresh", [(0, True), (60, True), (61, False), (-5, False)])
def test_max_age(tmp_path, age, fresh):
    options = ("-c", write(tmp_path / "conf", "[snapshot]\nmax_age = 60"), "--state-dir", tmp_path / "state")
    first = output(*options, "--replay", BUSY, "json")
    done = glueq(*options, "--replay", outage_at(tmp_path, NOW + age), "json")
    assert done.stdout == (first if fresh else "")


@pytest.mark.parametrize("age, repeated", [(600, True), (601, False), (-86400, False)])
def test_ldif_repeats_the_last_good_figures_then_says_no_data(tmp_path, age, repeated):
    options = ("--state-dir", tmp_path / "state")
    good = output(*options, "--replay", BUSY, "ldif")
    done = glueq(*options, "--replay", outage_at(tmp_path, NOW + age), "ldif")
    assert done.returncode == 1 and "Unable to contact" in done.stderr
    published = truth.read_ldif(done.stdout)
    assert published.keys() == truth.read_ldif(good).keys()
    if repeated:
        assert published == truth.read_ldif(good)
    else:
        states = {(queue["Status"], queue["WaitingJobs"]) for queue in published.values()}
        assert states == {("Closed", "444444")}


def test_a_downtime_declared_in_an_outage_is_not_published_as_production(site):
    site.glueq("snapshot")
    (site.path / "down").touch()
    site.configure("[queue long]\nStatus = Closed")
    assert truth.read_ldif(site.glueq("ldif").stdout)["long"]["Status"] == "Closed"


def test_stored_format_version_1_opens(tmp_path):
    (tmp_path / "state").mkdir()
    shutil.copy(DATA / "state-v1/snapshot.json", tmp_path / "state")
    done = glueq("--state-dir", tmp_path / "state", "--replay", outage_at(tmp_path, NOW + 1), "ldif")
    true = truth.read_truth(BUSY / "truth.tsv")
    del true["ops"]  # hidden when the fixture was made
    truth.assert_published("ldif", done.stdout, true)


@pytest.mark.parametrize("damage", ["", "{", '{"version": 2}', '{"version": 1}'])
def test_a_damaged_snapshot_is_not_used(site, damage):
    site.configure("max_age = 1h")
    site.state.mkdir()
    write(site.state / "snapshot.json", damage)
    done = site.glueq("json")
    assert (done.returncode, site.queries()) == (0, 1) and "snapshot.json is not used" in done.stderr
    assert site.glueq("json").stderr == ""


@pytest.mark.parametrize("damage", [
    lambda lines: lines[:1], lambda lines: lines[:3], lambda lines: lines[:-1], lambda lines: lines + ["x"],
    lambda lines: [*lines[:2], lines[2][:40] + "\n", *lines[3:]]])
def test_figures_that_lack_some_queues_are_not_used(site, damage):
    site.configure("max_age = 1h")
    site.glueq("json")
    stored = site.state / "snapshot.json"
    write(stored, "".join(damage(stored.read_text().splitlines(keepends=True))))
    done = site.glueq("json")
    assert (done.returncode, site.queries()) == (0, 2) and "is not used: it is damaged" in done.stderr


@pytest.mark.parametrize("name", ["lock", "snapshot.json"])
def test_links_in_the_state_directory_are_not_followed(tmp_path, name):
    target = write(tmp_path / "precious", "precious")
    (tmp_path / "state").mkdir()
    os.symlink(target, tmp_path / "state" / name)
    assert figures("--state-dir", tmp_path / "state", "--replay", BUSY)["cluster"]["RunningJobs"] == 13
    assert target.read_text() == "precious"
