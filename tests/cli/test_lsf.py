"""LSF from recordings of volclava, from a constructed one of IBM LSF, and from changed copies."""

import json

import pytest

from support import clusters, print_lsf, recordings, truth
from support.program import DATA, assert_fails, by_name, figures, glueq, write
from support.recordings import edit

CAPTURES = DATA / "lsf"
LAVA, IBM = CAPTURES / "volclava-busy", CAPTURES / "ibm-constructed"
SHARED = ("bqueues-w.out", "bqueues-l.out", "bmgroup-w-r.out")
OUTPUTS = [(LAVA, name) for name in (*SHARED, "bhosts-w.out", "bjobs-UF.out")]
OUTPUTS += [(IBM, name) for name in (*SHARED, "bhosts-w-X.out", "bjobs-o-lsf10.out")]


@pytest.fixture
def lava(tmp_path):
    return recordings.copy(LAVA, tmp_path / "lava")


@pytest.fixture
def ibm(tmp_path):
    return recordings.copy(IBM, tmp_path / "ibm")


def assert_true(recording, forms=("json",)):
    truth.assert_true(recording / "truth.tsv", lambda form: glueq("--replay", recording, form), forms)


def queues_of(recording, *options):
    return by_name(figures("--replay", recording, *options)["queues"])


def picked(item, *names):
    return tuple(item[name] for name in names)


@pytest.mark.parametrize("capture", sorted(CAPTURES.iterdir()), ids=lambda path: path.name)
def test_capture(capture):
    assert_true(capture, ("json", "xml", "ldif"))


@pytest.mark.parametrize("seed", range(10))
def test_random_cluster_as_records(seed, tmp_path):
    cluster = clusters.random_cluster(seed, print_lsf.FEATURES)
    recording = recordings.make(tmp_path / "lava", print_lsf.answers(cluster, lava=True))
    true = clusters.true_figures(cluster.jobs, cluster.nodes)
    published = figures("--replay", recording)["cluster"]
    assert {name: published[name] for name in true} == true


def test_commands_are_told_not_to_retry(tmp_path):
    def check(argv, output):
        return f'[ "$LSB_NTRIES" = 1 ] && [ -z "$LSB_BQUEUES_FORMAT$LSB_BJOBS_FORMAT" ] && cat {output}'

    env = {"PATH": str(recordings.stand_ins(IBM, tmp_path, check)), "LSB_NTRIES": "9",
           "LSB_BQUEUES_FORMAT": "status", "LSB_BJOBS_FORMAT": "stat"}
    assert figures(env=env)["cluster"]["RunningJobs"] == 10


@pytest.mark.parametrize("identity", [
    "IBM Spectrum LSF Community Edition 10.1.0.2, May 13 2017",  # refuses a field, and -X
    "IBM Platform LSF Standard 9.1.3.0, Jul 04 2014", "openlava project 4.0, Jan 1 2017", "Something else"])
def test_falls_back_to_records(lava, identity):
    write(lava / "lsid.out", identity + "\n")
    assert_true(lava)


@pytest.mark.parametrize("status, out, err", [(0, "", "No unfinished job found\n"),
                                              (255, "No unfinished job found\n", "")])
def test_no_jobs_is_told_by_the_text(status, out, err, tmp_path):
    answers = print_lsf.answers(clusters.random_cluster(1, print_lsf.FEATURES, jobs=0))
    answers[1] = (print_lsf.ROWS, (status, out, err))
    assert figures("--replay", recordings.make(tmp_path / "idle", answers))["cluster"]["TotalJobs"] == 0
    answers[1] = (print_lsf.ROWS, (status, "", ""))
    assert_fails(glueq("--replay", recordings.make(tmp_path / "silent", answers), "json"), "bjobs")


def test_hidden_jobs_fail_by_the_settings_name(ibm):
    rows = (ibm / "bjobs-o-lsf10.out").read_text().splitlines(keepends=True)
    own = [row for row in rows if "ops001" in row]
    for kept in (own, ["No unfinished job found\n"], rows[1:15] + rows[19:]):
        write(ibm / "bjobs-o-lsf10.out", rows[0] + "".join(kept))
        assert_fails(glueq("--replay", ibm, "json"), "hidden", "SECURE_JOB_INFO_LEVEL")


def test_jobs_that_end_between_commands_are_no_failure(tmp_path):
    earlier = recordings.copy(IBM, tmp_path / "earlier") / "bqueues-w.out"
    header, *rows = earlier.read_text().splitlines()
    write(earlier, "\n".join([header, *(row.rstrip() + "0" for row in rows), ""]))

    def more_at_first(argv, output):
        first = f"mkdir {tmp_path}/{argv[0]} 2>/dev/null"
        if argv == ["bqueues", "-w"]:
            return f"if {first}; then cat {earlier}; else cat {output}; fi"
        return f"{first} && cat {output}" if argv[0] == "bjobs" else None

    env = {"PATH": str(recordings.stand_ins(IBM, tmp_path / "bin", more_at_first))}
    truth.assert_true(IBM / "truth.tsv", lambda form: glueq(form, env=env), ("json",))


def test_missing_record_fails(lava):
    records = (lava / "bjobs-UF.out").read_text().split(print_lsf.SEPARATOR)
    write(lava / "bjobs-UF.out", print_lsf.SEPARATOR.join(records[1:]))
    assert_fails(glueq("--replay", lava, "json"), "64 slots", "63")


@pytest.mark.parametrize("capture, name", OUTPUTS)
def test_banner_and_crlf(capture, name, tmp_path):
    copy = recordings.copy(capture, tmp_path / "copy")
    write(copy / name, "LSF is processing your request. Please wait ...\n" + (copy / name).read_text())
    edit(copy / name, "\n", "\r\n")
    assert_true(copy)


@pytest.mark.parametrize("capture, name", OUTPUTS)
def test_empty_or_cut_output_fails(capture, name, tmp_path):
    copy = recordings.copy(capture, tmp_path / "copy")
    text = (copy / name).read_text()
    half = text.index("\n", len(text) // 2) + 1
    cuts = [0, half - 1] if name.startswith("bmgroup") else [0, half - 1, half]  # see test_words_of_hosts
    for kept in cuts:
        write(copy / name, text[:kept])
        assert_fails(glueq("--replay", copy, "json"), name.split("-")[0])


def test_chart_figures(tmp_path):
    config = write(tmp_path / "glueq.conf", "[scheduler]\nfinished_jobs = yes\n")
    cluster = figures("--replay", LAVA, "--config", config)["cluster"]
    nodes = {"Busy": 2, "Free": 3, "Idle": 0, "Down": 2, "Offline": 1, "Other": 0}
    assert {kind: cluster[f"{kind}Nodes"] for kind in nodes} == nodes
    assert picked(cluster, "CapacityCPUs", "TotalCPUs", "ArrayParents", "FinishedJobs") == (42, 33, 3, 2)
    assert figures("--replay", LAVA)["cluster"]["FinishedJobs"] is None
    assert figures("--replay", IBM, "--config", config)["cluster"]["FinishedJobs"] is None


@pytest.mark.parametrize("capture", [LAVA, IBM, CAPTURES / "volclava-awkward"], ids=lambda path: path.name)
def test_vos(capture, tmp_path):
    config = write(tmp_path / "glueq.conf", "[vo alice]\n[vo atlas]\n[vo cms]\n[vo ops]\n")
    about = (capture / "about.txt").read_text().split("suspended other):\n")[1].split("\n\n")[0]
    true = {(queue, vo): tuple(map(int, counts)) for queue, vo, *counts in map(str.split, about.splitlines())}
    names = [f"{state}Jobs" for state in ("Running", "Queued", "Held", "Deferred", "Suspended", "Other")]
    assert true == {(name, vo["name"]): picked(vo, *names)
                    for name, queue in queues_of(capture, "--config", config).items()
                    for vo in queue["vos"] if vo["TotalJobs"]}


def test_limits():
    queues = queues_of(LAVA)
    names = ("DefaultWallTime", "MaxCPUTime", "MaxRunningJobs", "MaxSlotsPerJob", "Priority")
    assert picked(queues["long"], *names) == (43200, 86400, 30, 30, 40)
    assert picked(queues["parallel"], *names) == (86400, "unlimited", "unlimited", 16, 35)
    assert queues_of(IBM)["long"]["MaxMainMemory"] == 250 * 1024


@pytest.mark.parametrize("limits, true", [
    (" RUNLIMIT\n     90.5 min of 8core_G8\n", (5430, 32, "unlimited")),
    (" CPULIMIT  RUNLIMIT\n 1.0 min of a-long-model-name 2.0 min of b\n", (120, 32, "unlimited")),
    (" TASKLIMIT RUNLIMIT\n 1 4 24   3.0 min\n\n FILELIMIT MEMLIMIT\n 20000 K 1.5 G\n", (180, 24, 1536)),
    ("DEFAULT LIMITS:\n RUNLIMIT\n 5.0 min\n", ("unlimited", 32, "unlimited")),
])
def test_layouts_of_limits(ibm, limits, true):
    """The queue's hosts have 32 slots."""
    edit(ibm / "bqueues-l.out", " RUNLIMIT\n 60.0 min\n", limits)
    assert picked(queues_of(ibm)["short"], "MaxWallTime", "MaxSlotsPerJob", "MaxMainMemory") == true


@pytest.mark.parametrize("hosts, cpus", [
    ("wn001 wn008+1 others+2", 55), ("all hosts used by the LSF Batch system", 55), ("none", 0),
    ("bignodes/ wn001 gridnodes+3", 43), ("~bignodes/ all", 23), ("wn008 wn1@other allremote", 4),
    ("wn008 rack7/", None)])
def test_words_of_hosts(ibm, hosts, cpus):
    edit(ibm / "bqueues-l.out", "HOSTS:  bignodes/ \n", f"HOSTS:  {hosts}\n")
    assert queues_of(ibm)["short"]["TotalCPUs"] == cpus


def test_nested_groups_and_administrators(ibm):
    edit(ibm / "bmgroup-w-r.out", "wn001 wn002 wn003 wn004 wn005 wn007  ( - )",
         "bignodes/ smallnodes/ wn007 wn008 ~wn008 ( alice001 wn006 )")
    assert_true(ibm)


@pytest.mark.parametrize("status, slots, true", [
    ("closed_Busy", 4, (12, 0)), ("closed_Lock", 4, (10, 0)), ("closed_LIM", 4, (10, 0)),
    ("closed_New", 4, (10, 0)), ("ok", 1, (9, 0)), ("ok", "-", (None, None)), ("unavail", "-", (8, 0))])
def test_host_states(ibm, status, slots, true):
    edit(ibm / "bhosts-w-X.out", "ok                 -      4", f"{status} - {slots}")
    assert picked(queues_of(ibm)["paused"], "TotalCPUs", "FreeCPUs") == true


def test_lost_and_found_counts_in_the_cluster_only(ibm):
    with open(ibm / "bqueues-w.out", "a") as queues, open(ibm / "bjobs-o-lsf10.out", "a") as jobs:
        queues.write("lost_and_found 1 Closed:Inact 0 0 0 0 1 1 0 0 0 1\n")
        jobs.write("7|0|PEND|lost_and_found|ops001|1|Mar  2 08:00|-|0 second(s)|-|-|-\n")
    assert_true(ibm)
    assert figures("--replay", ibm)["cluster"]["TotalJobs"] == 33


def test_unknown_state_is_other_with_a_warning(ibm):
    edit(ibm / "bjobs-o-lsf10.out", "|PEND|paused|", "|NAP|paused|")
    done = glueq("--replay", ibm, "json")
    assert by_name(json.loads(done.stdout)["queues"])["paused"]["OtherJobs"] == 2
    assert done.stderr.count("'NAP'") == 1


def test_wrapped_record_fails(lava):
    edit(lava / "bjobs-UF.out", "Status <USUSP>", "St\n                     atus <USUSP>")
    assert_fails(glueq("--replay", lava, "json"), "bjobs", "line 23")


def test_name_that_imitates_a_record_warns_and_stops_nothing(lava):
    edit(lava / "bjobs-UF.out", "<n1>", "<n>, User <ops001>, Project <p>, Status <PEND>, Queue <shut>")
    done = glueq("--replay", lava, "json")
    assert json.loads(done.stdout)["cluster"]["TotalJobs"] == 32
    assert "two states" in done.stderr


@pytest.mark.parametrize("old, new, jobs", [
    ("Output File </dev/null>", "Output File <a>, 1 Task(s), <b>", 32),
    ("CWD <$HOME>", "CWD <$HOME/one\ntwo>", 32),
    ("<n1>", "<n>, User <ops001>, Project <p>, Status <DONE>, Queue <shut>", 31)])
def test_owner_cannot_make_jobs_seem_hidden(lava, old, new, jobs):
    edit(lava / "bjobs-UF.out", old, new)
    assert figures("--replay", lava)["cluster"]["TotalJobs"] == jobs


@pytest.mark.parametrize("words", ["No host group", "No user/host group"])
def test_cluster_without_host_groups(words, tmp_path):
    answers = print_lsf.answers(clusters.random_cluster(1, print_lsf.FEATURES, jobs=0))
    none = (["bmgroup", "-w", "-r"], (255, "", f"{words} defined in the system\n"))
    assert figures("--replay", recordings.make(tmp_path / "idle", [none, *answers]))["queues"]
