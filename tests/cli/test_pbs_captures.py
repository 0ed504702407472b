"""Recordings of real OpenPBS and Torque servers, against what was submitted to them."""

import gzip
import re

import pytest

from support import print_pbs as pbs, print_torque as torque, recordings, truth
from support.program import DATA, assert_fails, by_name, figures, glueq, write

CAPTURES = DATA / "pbs"
HIDING = {"openpbs-busy-private", "torque-busy-private", "torque-busy-user"}
WHOLE = sorted({path.name for path in CAPTURES.iterdir()} - HIDING)
ANSWERING = [name for name in WHOLE if not name.endswith("-down")]


def assert_true(name, *options, forms=("json", "ldif", "xml")):
    truth.assert_true(CAPTURES / name / "truth.tsv", lambda form: glueq(*options, form), forms)


@pytest.mark.parametrize("name", WHOLE)
def test_truth(name):
    assert_true(name, "--replay", CAPTURES / name)


@pytest.mark.parametrize("name", ["openpbs-busy", "torque-bigarray"])
def test_live_commands_are_detected_and_read(name, tmp_path):
    path = recordings.stand_ins(CAPTURES / name, tmp_path)
    truth.assert_true(CAPTURES / name / "truth.tsv",
                      lambda form: glueq(form, env={"PATH": str(path)}), ["json"])


@pytest.mark.parametrize("name", ["openpbs-busy-private", "torque-busy-private"])
def test_hidden_jobs_fail(name):
    assert_fails(glueq("--replay", CAPTURES / name, "ldif"), "query_other_jobs")


def test_ordinary_torque_account_has_true_jobs_and_unknown_cpus():
    capture = CAPTURES / "torque-busy-user"
    done = glueq("--replay", capture, "json")
    assert "neednodes" in done.stderr
    published = truth.read_json(done.stdout)
    for queue, true in truth.read_truth(capture / "truth.tsv").items():
        true.update({name: "None" for name in ("TotalCPUs", "FreeCPUs") if name in true})
        assert {name: published[queue][name] for name in true} == true


def test_ordinary_torque_account_with_configured_nodes(tmp_path):
    sections = [f"[queue {name}]\nnodes = grid\n" for name in "short limited paused drain closed".split()]
    config = write(tmp_path / "conf", "".join(sections) + "[queue long]\nnodes = wn009, wn01[01]\n")
    assert_true("torque-busy-user", "--config", config, "--replay", CAPTURES / "torque-busy-user")


def chart(name, kind):
    line = re.search(rf"^chart\.{kind} (.*)", (CAPTURES / name / "about.txt").read_text(), re.M)[1]
    return {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", line)}


@pytest.mark.parametrize("name", ANSWERING)
def test_chart_figures(name, tmp_path):
    config = write(tmp_path / "conf", "[scheduler]\nfinished_jobs = yes\n")
    got = figures("--config", config, "--replay", CAPTURES / name)["cluster"]
    cores, nodes, jobs = (chart(name, kind) for kind in ("cores", "nodes", "jobs"))
    del jobs["finished_array_tasks"]
    if not any(row["argv"] in (pbs.HISTORY, torque.JOBS) for row in recordings.rows(CAPTURES / name)):
        jobs["finished"] = None
    jobs["running"] += jobs["exiting"]
    true = {"CapacityCPUs": cores.pop("available"), "ArrayParents": jobs.pop("array_parents")}
    for unit, counts in (("Cores", cores), ("Nodes", nodes), ("Jobs", jobs)):
        true.update({key.title().replace("Waiting", "Deferred") + unit: n for key, n in counts.items()})
    assert {key: got[key] for key in true} == true


def test_finished_jobs_cost_openpbs_a_setting():
    assert figures("--replay", CAPTURES / "openpbs-busy")["cluster"]["FinishedJobs"] is None


@pytest.mark.parametrize("name", ["openpbs-busy", "openpbs-busy-user", "torque-busy", "torque-awkward"])
def test_jobs_of_each_group(name, tmp_path):
    groups = ("atlas", "cms", "alice", "ops")
    recording = recordings.copy(CAPTURES / name, tmp_path / "recording")
    write(recording / "accounts.tsv", "".join(f"user\t{group}001\t{group}\n" for group in groups))
    config = write(tmp_path / "conf", "".join(f"[vo {group}]\n" for group in groups))
    got = {
        (queue["name"], vo["name"], str(vo["RunningJobs"]), str(vo["WaitingJobs"]))
        for queue in figures("--config", config, "--replay", recording)["queues"]
        for vo in queue["vos"] if vo["TotalJobs"]
    }
    about = (recording / "about.txt").read_text()
    assert got == set(re.findall(r"^  (\S+) (\w+) running=(\d+) waiting=(\d+)", about, re.M))


@pytest.mark.parametrize("name", ["openpbs-busy", "torque-busy"])
def test_limits(name):
    queues = by_name(figures("--replay", CAPTURES / name)["queues"])
    assert (queues["short"]["DefaultWallTime"], queues["short"]["Priority"]) == (1800, 100)
    assert (queues["long"]["MaxCPUTime"], queues["long"]["MaxTotalJobs"]) == (48 * 3600, 500)
    assert (queues["limited"]["MaxRunningJobs"], queues["limited"]["FreeJobSlots"]) == (2, 0)
    assert queues["ops"]["MaxWallTime"] == "unlimited"


def recorded(name, argv):
    file = next(row["stdout"] for row in recordings.rows(CAPTURES / name) if row["argv"] == argv)
    content = (CAPTURES / name / file).read_bytes()
    return gzip.decompress(content) if file.endswith(".gz") else content


def with_output(name, argv, content, target):
    """A copy of a capture in which one command prints something else."""
    others = [(row["argv"], recorded(name, row["argv"])) for row in recordings.rows(CAPTURES / name)]
    return recordings.make(target, [(argv, content), *others], now=recordings.time_of(CAPTURES / name))


COMMANDS = [
    *(("openpbs-busy", argv) for argv in (pbs.VERSION, pbs.QUEUES, pbs.JOBS, pbs.NODES)),
    *(("torque-bigarray", argv) for argv in (pbs.VERSION, torque.QUEUES, torque.JOBS, torque.SUMMARIES,
                                             torque.NODES)),
]
DAMAGE = {
    "empty": lambda content: b"",
    "only a banner": lambda content: b"Welcome to the cluster\n",
    "cut in a line": lambda content: content[:len(content) // 2].rstrip(b"\n"),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name, argv", COMMANDS)
def test_damaged_output_fails(name, argv, damage, tmp_path):
    recording = with_output(name, argv, DAMAGE[damage](recorded(name, argv)), tmp_path / "recording")
    assert_fails(glueq("--replay", recording, "json"), argv[0])


@pytest.mark.parametrize("name, argv", COMMANDS)
def test_crlf_and_a_banner_before_text(name, argv, tmp_path):
    content = recorded(name, argv).replace(b"\n", b"\r\n")
    banner = b"" if content.startswith(b"<") else b"Welcome to the cluster\r\n\r\n"
    recording = with_output(name, argv, banner + content, tmp_path / "recording")
    assert_true(name, "--replay", recording, forms=["json"])


@pytest.mark.parametrize("argv", [pbs.QUEUES, pbs.JOBS])
def test_text_that_stops_after_any_record_fails(argv, tmp_path):
    content = recorded("openpbs-busy", argv)
    for end in list(re.finditer(b"\n\n", content))[:-1]:
        recording = with_output("openpbs-busy", argv, content[:end.end()], tmp_path / str(end.end()))
        assert_fails(glueq("--replay", recording, "json"), "qstat")


@pytest.mark.parametrize("argv", [pbs.QUEUES, pbs.JOBS, pbs.NODES])
def test_text_that_stops_within_its_last_record_fails(argv, tmp_path):
    recording = with_output("openpbs-busy", argv, recorded("openpbs-busy", argv)[:-1], tmp_path / "r")
    assert_fails(glueq("--replay", recording, "json"), argv[0], "cut")


def test_unreadable_server_leaves_unset_limits_unknown(tmp_path):
    recording = with_output("openpbs-busy", pbs.SERVER, (1, "", "no\n"), tmp_path / "recording")
    assert_true("openpbs-busy", "--replay", recording, forms=["json"])
    assert by_name(figures("--replay", recording)["queues"])["ops"]["MaxWallTime"] is None
