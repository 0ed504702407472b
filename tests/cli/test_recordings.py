"""`record` and `--replay`."""

import grp
import os

import pytest

from support import recordings, truth
from support.print_slurm import SQUEUE
from support.program import DATA, assert_fails, by_name, figures, glueq, write

BUSY = DATA / "slurm/busy"
CURRENT = DATA / "slurm/busy-24.11"  # has the commands of today
LSF = DATA / "lsf/ibm-constructed"


def record(tmp_path, source, replace):
    path = recordings.stand_ins(source, tmp_path / "bin", replace)
    return glueq("record", tmp_path / "recording", env={"PATH": str(path)})


def test_a_recording_is_private_and_replays(tmp_path):
    env = {"PATH": str(recordings.stand_ins(CURRENT, tmp_path / "bin"))}
    target = tmp_path / "new dir"
    done = glueq("record", target, env=env)
    assert (done.returncode, done.stdout) == (0, "") and "users' names" in done.stderr
    assert target.stat().st_mode & 0o777 == 0o700
    recordings.set_time(target, recordings.time_of(CURRENT))
    write(target / "accounts.tsv", (CURRENT / "accounts.tsv").read_text())  # this machine lacks the users
    truth.assert_true(CURRENT / "truth.tsv", lambda form: glueq("--replay", target, form))
    assert_fails(glueq("record", target, env=env), "exists")


def test_look_ups_travel_with_the_recording(tmp_path):
    source = recordings.copy(BUSY, tmp_path / "source")
    recordings.edit(source / "squeue.txt", "|61004|", f"|{os.getgid()}|")
    target = tmp_path / "recording"
    glueq("record", target, env={"PATH": str(recordings.stand_ins(source, tmp_path / "bin"))})
    recordings.edit(target / "accounts.tsv", f"\t{grp.getgrgid(os.getgid()).gr_name}\n", "\telsewhere\n")
    document = figures("-c", write(tmp_path / "conf", "[vo elsewhere]"), "--replay", target)
    assert by_name(document["queues"])["ops"]["vos"][0]["TotalJobs"] == 2


def test_a_failed_look_up_replays_as_one(tmp_path):
    source, target = recordings.copy(BUSY, tmp_path / "source"), tmp_path / "recording"
    write(source / "accounts.tsv", "gid\t61001\tatlas\ngid\t610")
    options = ("-c", write(tmp_path / "conf", "[vo atlas]"), "--replay")
    assert_fails(glueq(*options, source, "record", target), "look-up of accounts", "cut")
    assert_fails(glueq(*options, target), "look-up of accounts", "cut")


def test_a_look_up_that_timed_out_gives_no_figures_from_its_first_answers(tmp_path):
    copy = recordings.copy(BUSY, tmp_path / "copy")
    write(copy / "accounts.tsv", "gid\t61001\tatlas\n")
    with open(copy / "commands.tsv", "a") as table:
        table.write("'the look-up of accounts'\t124\taccounts.tsv\t-\n")
    done = glueq("-c", write(tmp_path / "conf", "[vo atlas]"), "--replay", copy)
    assert_fails(done, "look-up of accounts", "timed out")


@pytest.mark.parametrize("zone", ["UTC", "GMT", "", "UTC0", "CET-1CEST,M3.5.0,M10.5.0/3", "<+0545>-5:45"])
def test_a_zone_that_tells_its_offset_needs_no_tzdata(tmp_path, zone):
    copy = recordings.copy(BUSY, tmp_path / "copy")
    recordings.edit(copy / "about.txt", "TZ=UTC\n", f"TZ={zone}\n")
    assert figures("--replay", copy, env={"TZDIR": str(tmp_path)})["cluster"]["RunningJobs"] == 13


@pytest.mark.parametrize("zone", ["Europe/Zurich", ":Europe/Zurich", "Etc/GMT+5", "CET"])
def test_a_named_zone_needs_tzdata(tmp_path, zone):
    copy = recordings.copy(BUSY, tmp_path / "copy")
    recordings.edit(copy / "about.txt", "TZ=UTC\n", f"TZ={zone}\n")
    assert figures("--replay", copy)["cluster"]["RunningJobs"] == 13
    assert_fails(glueq("--replay", copy, env={"TZDIR": str(tmp_path)}), zone, "tzdata")


@pytest.mark.parametrize("code, cause", [("echo no controller >&2; exit 3", "no controller"),
                                         ("kill -9 $$", "signal 9"), ("echo rubbish", "rubbish")])
def test_a_failure_is_recorded_and_replays_as_one(tmp_path, code, cause):
    assert_fails(record(tmp_path, BUSY, lambda argv, _: code if argv[0] == "sinfo" else None), "sinfo", cause)
    assert_fails(glueq("--replay", tmp_path / "recording"), "sinfo", cause)


@pytest.mark.parametrize("source", ["pbs/torque-busy", "lsf/volclava-busy", "sge/busy", "condor/busy-25"])
def test_a_query_that_ends_at_its_first_command_replays_its_cause(tmp_path, source):
    assert_fails(record(tmp_path, DATA / source, lambda *_: "echo out of order >&2; exit 3"), "out of order")
    assert_fails(glueq("--replay", tmp_path / "recording"), "out of order")


def test_a_killed_command_is_not_judged_by_its_words(tmp_path):
    jobs = ["bjobs", "-u", "all", "-UF"]
    code = "echo No unfinished job found >&2; kill -9 $$"
    done = record(tmp_path, DATA / "lsf/volclava-busy", lambda argv, _: code if argv == jobs else None)
    assert_fails(done, "signal 9")
    assert_fails(glueq("--replay", tmp_path / "recording"), "signal 9")


def test_a_command_that_ran_twice_replays_both_answers(tmp_path):
    header, *rows = (LSF / "bqueues-w.out").read_text().splitlines()
    more = write(tmp_path / "more", "\n".join([header, *(row.rstrip() + "0" for row in rows), ""]))

    def more_jobs_at_first(argv, output):
        if argv == ["bqueues", "-w"]:
            return f"if mkdir {tmp_path}/asked 2>/dev/null; then cat {more}; else cat {output}; fi"

    assert record(tmp_path, LSF, more_jobs_at_first).returncode == 0
    recording = tmp_path / "recording"
    recordings.set_time(recording, recordings.time_of(LSF))
    truth.assert_true(LSF / "truth.tsv", lambda form: glueq("--replay", recording, form), ("json",))
    # Of a capture's rows, the first always answers.
    recordings.edit(recording / "about.txt", "glueq.recording=1\n", "")
    assert_fails(glueq("--replay", recording), "hidden")


def test_only_the_second_query_is_kept(tmp_path):
    def no_jobs_at_first(argv, output):
        if argv[:2] == SQUEUE[:2]:
            return f"mkdir {tmp_path}/asked 2>/dev/null || cat {output}"

    assert record(tmp_path, CURRENT, no_jobs_at_first).returncode == 0
    recording = tmp_path / "recording"
    assert figures("--replay", recording)["cluster"]["RunningJobs"] == 13
    named = {"about.txt", "commands.tsv", "accounts.tsv"} | {r["stdout"] for r in recordings.rows(recording)}
    assert {file.name for file in recording.iterdir()} == named


def test_format_version_1_opens():
    fixture = DATA / "recording-v1"
    truth.assert_true(BUSY / "truth.tsv", lambda form: glueq("--replay", fixture, form))
    assert by_name(figures("-c", DATA / "demo.conf", "--replay", fixture)["queues"])["long"]["vos"][1][
        "WaitingJobs"] == 7


@pytest.mark.parametrize("name, old, new, words", [
    ("about.txt", "now=", "when=", ["about.txt", "line 1", "now=EPOCH"]),
    ("about.txt", "TZ=UTC\n", "TZ=UTC\nglueq.recording=2\n", ["version 2"]),
    ("about.txt", "TZ=UTC", "TZ=Europe/Zuerich", ["about.txt", "Europe/Zuerich"]),
    ("about.txt", "TZ=UTC", "TZ=Europe", ["about.txt", "time zone"]),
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
