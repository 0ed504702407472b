"""Response times as they are published, and the files in which they are learned."""

import json
import os
import shutil
import stat
import tempfile
from pathlib import Path

import pytest

from support import schedulers
from support.clusters import NOW, Cluster, Job, Node, Queue
from support.program import DATA, GLUEQ, by_name, figures, glueq, run, write

TRUE_WAIT, RUNS = 1800, 80


def site(jobs, now=NOW):
    """`jobs` gets the only node, which has 200 CPUs, and gives the jobs."""
    node = Node("wn00001", 200, "up", queues=["grid"])
    cluster = Cluster([Queue("grid", "Production", 86400, [node])], [node], list(jobs(node)), 2, now)
    node.used = sum(job.cores for job in cluster.jobs if job.node)
    return cluster


def slow_site(number):
    """At the given run. A job comes every five minutes, and waits although CPUs are free."""
    now = NOW + 300 * number

    def jobs(node):
        for job in range(max(0, number - 20), number):
            submit = NOW + 300 * job + 100
            start = submit + TRUE_WAIT
            where = (start, 86400, node) if start < now else (None, 86400, None)
            yield Job(1000 + job, "running" if start < now else "queued", ["grid"], 1, 1, 0, submit, *where)
    return site(jobs, now)


def typical(*options):
    return figures(*options)["queues"][0]["EstimatedResponseTime"]


def teach(state, scratch):
    for number in range(RUNS):
        recording = schedulers.record("sinfo", slow_site(number), scratch / f"run-{number}")
        done = glueq("--replay", recording, "--state-dir", state, "json")
        assert (done.returncode, done.stderr) == (0, "")


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("taught")
    teach(scratch / "state", scratch)
    return scratch / "state"


@pytest.fixture
def state(taught, tmp_path):
    return shutil.copytree(taught, tmp_path / "state")


@pytest.fixture
def replay(tmp_path):
    return "--replay", schedulers.record("sinfo", slow_site(RUNS), tmp_path / "next")


def is_learned(seconds):
    return TRUE_WAIT / 1.5 < seconds < TRUE_WAIT * 1.5


def test_runs_teach_the_real_wait(state, replay):
    assert typical(*replay) < 60
    assert is_learned(typical(*replay, "--state-dir", state))


@pytest.mark.parametrize("version", [1, 2])
def test_files_of_each_version_are_read(tmp_path, replay, version):
    state = tmp_path / "old"
    state.mkdir()
    for name in "waits", "watched-jobs":
        shutil.copyfile(DATA / f"waits/version-{version}" / name, state / name)
        assert (state / name).read_bytes().startswith(f"glueq {name} {version}\n".encode())
    assert glueq(*replay, "--state-dir", state, "json").stderr == ""
    assert all((state / name).read_bytes().startswith(f"glueq {name} 2\n".encode())
               for name in ("waits", "watched-jobs"))
    assert is_learned(typical(*replay, "--state-dir", state))


def test_files_are_small_and_single_jobs_private(taught):
    modes = {name: stat.S_IMODE((taught / name).stat().st_mode) for name in ("waits", "watched-jobs")}
    assert modes == {"waits": 0o644, "watched-jobs": 0o600}
    assert all((taught / name).stat().st_size < 40000 for name in modes)


def test_files_are_replaced_by_rename_and_only_for_news(state, replay):
    with open(state / "waits", "rb") as old:
        content = (state / "waits").read_bytes()
        typical(*replay, "--state-dir", state)
        learned = (state / "waits").read_bytes()
        assert old.read() == content != learned
    typical(*replay, "--state-dir", state)
    assert (state / "waits").read_bytes() == learned


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second account")
def test_another_account_publishes_what_was_learned_and_writes_nothing(taught):
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        top.chmod(0o755)
        state = shutil.copytree(taught, top / "state")
        recording = schedulers.record("sinfo", slow_site(RUNS), top / "next")
        before = {path: path.read_bytes() for path in state.iterdir() if path.is_file()}
        done = run(shutil.copy(GLUEQ, top), "--config", os.devnull, "--replay", recording,
                   "--state-dir", state, "json", user=65534, group=65534, extra_groups=[], cwd=top)
        assert (done.returncode, done.stderr) == (0, "")
        assert is_learned(json.loads(done.stdout)["queues"][0]["EstimatedResponseTime"])
        assert {path: path.read_bytes() for path in state.iterdir() if path.is_file()} == before


DAMAGE = {
    "empty": lambda content: b"",
    "cut": lambda content: content[:-100],
    "flipped": lambda content: content[:99] + bytes([content[99] ^ 1]) + content[100:],
    "newer": lambda content: content.replace(b" 2\n", b" 3\n", 1),
}


@pytest.mark.parametrize("name", ["waits", "watched-jobs"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_set_aside(state, replay, name, damage):
    damaged = DAMAGE[damage]((state / name).read_bytes())
    (state / name).write_bytes(damaged)
    done = glueq(*replay, "--state-dir", state, "json")
    assert done.returncode == 0 and done.stderr.count("\n") == 1
    assert "warning" in done.stderr and f"{name}.damaged" in done.stderr
    assert (state / f"{name}.damaged").read_bytes() == damaged
    assert glueq(*replay, "--state-dir", state, "json").stderr == ""
    assert is_learned(typical(*replay, "--state-dir", state)) == (name == "watched-jobs")


def test_a_link_is_not_followed(state, replay, tmp_path):
    target = write(tmp_path / "precious", "untouched")
    (state / "waits").unlink()
    (state / "waits").symlink_to(target)
    assert "link" in glueq(*replay, "--state-dir", state, "json").stderr
    assert target.read_text() == "untouched" and not (state / "waits").is_symlink()


def test_a_vo_at_its_run_limit_waits_and_the_other_does_not(tmp_path):
    def jobs(node):
        for number in range(1, 11):
            yield Job(number, "running", ["grid"], 1, 1, 0, NOW - 9000, NOW - 3600, 86400, node)
        yield Job(11, "queued", ["grid"], 1, 500, 0, NOW - 8000, None, 86400, None)

    recording = schedulers.record("slurm", site(jobs), tmp_path / "limited")
    config = write(tmp_path / "glueq.conf", "[vo vo0]\nmax_running_jobs = 10\n[vo vo1]\n")
    vos = by_name(figures("--config", config, "--replay", recording)["queues"][0]["vos"])
    assert vos["vo0"]["EstimatedResponseTime"] > 50 * 3600  # 50 rounds of jobs that have run an hour
    assert vos["vo1"]["EstimatedResponseTime"] <= 60


def test_real_recordings_without_state():
    idle = figures("--replay", DATA / "slurm/idle")["queues"]
    assert idle and all(queue["EstimatedResponseTime"] <= 60 for queue in idle)
    full = [queue for queue in figures("--replay", DATA / "slurm/big")["queues"] if queue["FreeCPUs"] == 0]
    assert full and all(3600 < queue["EstimatedResponseTime"] <= queue["WorstResponseTime"] for queue in full)
