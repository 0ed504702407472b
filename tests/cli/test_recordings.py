"""`record` and `--replay`."""

import grp
import os

import pytest

from support import recordings, truth
from support.program import DATA, assert_fails, by_name, figures, glueq, write

BUSY = DATA / "slurm/busy"


def test_a_recording_is_private_and_replays(tmp_path):
    env = {"PATH": str(recordings.stand_ins(BUSY, tmp_path / "bin"))}
    target = tmp_path / "new dir"
    done = glueq("record", target, env=env)
    assert (done.returncode, done.stdout) == (0, "") and "users' names" in done.stderr
    assert target.stat().st_mode & 0o777 == 0o700
    recordings.set_time(target, recordings.time_of(BUSY))
    truth.assert_true(BUSY / "truth.tsv", lambda form: glueq("--replay", target, form))
    assert_fails(glueq("record", target, env=env), "exists")


def test_look_ups_travel_with_the_recording(tmp_path):
    source = recordings.copy(BUSY, tmp_path / "source")
    recordings.edit(source / "squeue.txt", "|61004|", f"|{os.getgid()}|")
    target = tmp_path / "recording"
    glueq("record", target, env={"PATH": str(recordings.stand_ins(source, tmp_path / "bin"))})
    recordings.edit(target / "accounts.tsv", f"\t{grp.getgrgid(os.getgid()).gr_name}\n", "\telsewhere\n")
    document = figures("-c", write(tmp_path / "conf", "[vo elsewhere]"), "--replay", target)
    assert by_name(document["queues"])["ops"]["vos"][0]["TotalJobs"] == 2


@pytest.mark.parametrize("code, cause", [("echo no controller >&2; exit 3", "no controller"),
                                         ("kill -9 $$", "signal 9"), ("echo rubbish", "rubbish")])
def test_a_failure_is_recorded_and_replays_as_one(tmp_path, code, cause):
    path = recordings.stand_ins(BUSY, tmp_path / "bin", lambda argv, _: code if argv[0] == "sinfo" else None)
    assert_fails(glueq("record", tmp_path / "recording", env={"PATH": str(path)}), "sinfo", cause)
    assert_fails(glueq("--replay", tmp_path / "recording"), "sinfo", cause)


def test_format_version_1_opens():
    fixture = DATA / "recording-v1"
    truth.assert_true(BUSY / "truth.tsv", lambda form: glueq("--replay", fixture, form))
    assert by_name(figures("-c", DATA / "demo.conf", "--replay", fixture)["queues"])["long"]["vos"][1][
        "WaitingJobs"] == 7


@pytest.mark.parametrize("name, old, new, words", [
    ("about.txt", "now=", "when=", ["about.txt", "line 1", "now=EPOCH"]),
    ("about.txt", "TZ=UTC\n", "TZ=UTC\nglueq.recording=2\n", ["version 2"]),
    ("commands.tsv", "\t0\tsinfo.txt", "\tok\tsinfo.txt", ["commands.tsv", "line 3"]),
    ("commands.tsv", "NodeList:'", "NodeList:", ["quote"]),
    ("commands.tsv", "--exact ", "", ["sinfo", "not in the recording"]),
    ("commands.tsv", "\tsinfo.txt", "\tlost.txt", ["lost.txt", "No such file"]),
    ("commands.tsv", "\tsinfo.txt", "\t../sinfo.txt", ["outside"]),
])
def test_a_damaged_recording_is_refused(tmp_path, name, old, new, words):
    copy = recordings.copy(BUSY, tmp_path / "copy")
    recordings.edit(copy / name, old, new)
    assert_fails(glueq("--replay", copy), *words)


def test_a_cut_gzip_file_is_refused(tmp_path):
    copy = recordings.copy(DATA / "slurm/big", tmp_path / "copy")
    packed = copy / "squeue.txt.gz"
    packed.write_bytes(packed.read_bytes()[:-4])
    assert_fails(glueq("--replay", copy), "squeue.txt.gz", "cut")
