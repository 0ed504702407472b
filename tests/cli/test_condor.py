"""HTCondor from recordings of a real pool, and from changed copies of them."""

import json
import shlex

import pytest

from support import recordings, truth
from support.program import DATA, assert_fails, by_name, figures, glueq, write
from support.recordings import edit

CAPTURES = DATA / "condor"
CURRENT = CAPTURES / "busy-25"  # the others have the commands of release 1
SCENARIOS = sorted(path.name for path in CAPTURES.iterdir())
FORMS = ("json", "xml", "ldif")
OUTPUTS = ("q.tsv", "q-factory.tsv", "status.tsv", "schedd.tsv", "max-submitted.txt")
OWNERS_NUMBERS = ("QDate", "JobStatus", "JobUniverse")
SAFE_TEXT = r'regexps("^[-./=0-9A-Z_a-z]{1,200}\z", %s, "\0")'


@pytest.fixture
def busy(tmp_path):
    return recordings.copy(CAPTURES / "busy", tmp_path / "busy")


@pytest.fixture
def schedds(tmp_path):
    return recordings.copy(CAPTURES / "schedds", tmp_path / "schedds")


@pytest.fixture
def config(tmp_path):
    return lambda text: ("--config", write(tmp_path / "glueq.conf", text))


def assert_true(recording, *options, name="truth.tsv", forms=("json",)):
    truth.assert_true(recording / name, lambda form: glueq("--replay", recording, *options, form), forms)


def queue_of(recording, *options):
    return figures("--replay", recording, *options)["queues"][0]


def add_guarded(recording, jobs, factories, *extras):
    """Adds answers to the form of condor_q that release 1 used with extra columns, or after a bad row."""
    with open(recording / "commands.tsv", "a") as table:
        for name, row, text in zip("jf", list(recordings.rows(recording)), (jobs, factories)):
            words = [f"int({word})" if word in OWNERS_NUMBERS else word for word in row["argv"][:-1]]
            words += [f"toLower({SAFE_TEXT % 'AcctGroup'})", *extras]
            table.write(f"{shlex.join(words)}\t0\t{write(recording / name, text).name}\t-\n")


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_capture(scenario):
    assert_true(CAPTURES / scenario, forms=FORMS)


@pytest.mark.parametrize("table", sorted(CAPTURES.glob("*/truth-by-group.tsv")), ids=lambda p: p.parent.name)
def test_queue_per_group(table, config):
    assert_true(table.parent, *config("[condor]\nqueue_per_group = yes\n"), name=table.name, forms=FORMS)


@pytest.mark.parametrize("scenario", ["busy", "down", "idle", "schedds"])
def test_all_schedds(scenario, config):
    name = "truth-global.tsv" if scenario == "schedds" else "truth.tsv"
    assert_true(CAPTURES / scenario, *config("[condor]\nall_schedds = yes\n"), name=name)


def test_stand_ins_are_detected_and_get_a_clean_environment(tmp_path):
    def check(argv, output):
        return f'[ -z "$_CONDOR_SCHEDD_HOST$_condor_X" ] && [ "$CONDOR_CONFIG" = c ] && cat {output}'

    env = {"PATH": str(recordings.stand_ins(CURRENT, tmp_path, check)),
           "_CONDOR_SCHEDD_HOST": "elsewhere", "_condor_X": "1", "CONDOR_CONFIG": "c"}
    truth.assert_true(CURRENT / "truth.tsv", lambda form: glueq(form, env=env))


def test_chart_figures(config):
    cluster = figures("--replay", CAPTURES / "busy")["cluster"]
    nodes = {"Busy": 0, "Free": 4, "Idle": 0, "Down": 0, "Offline": 2, "Other": 0}
    assert {kind: cluster[f"{kind}Nodes"] for kind in nodes} == nodes
    assert (cluster["CapacityCPUs"], cluster["ArrayParents"], cluster["FinishedJobs"]) == (30, 5, None)
    assert (cluster["HeldCores"], cluster["DeferredCores"], cluster["SuspendedCores"]) == (2, 1, 1)
    finished = config("[scheduler]\nfinished_jobs = yes\n")
    assert figures("--replay", CAPTURES / "busy", *finished)["cluster"]["FinishedJobs"] == 1


def test_vos_by_account_need_only_the_usual_commands(config, tmp_path):
    env = {"PATH": str(recordings.stand_ins(CURRENT, tmp_path / "bin"))}
    vos = figures(*config("[vo atlas]\nusers = atlas001\n"), env=env)["queues"][0]["vos"]
    assert [(vo["RunningJobs"], vo["WaitingJobs"]) for vo in vos] == [(3, 7)]


def test_vos_by_unix_group_where_the_recording_has_no_vo_column(config):
    options = config("[vo alice]\n[vo atlas]\nfqans = /atlas\n[vo cms]\n[vo ops]\n")
    vos = queue_of(CAPTURES / "busy", *options)["vos"]
    assert {vo["name"]: (vo["RunningJobs"], vo["WaitingJobs"]) for vo in vos} == {
        "alice": (2, 21), "atlas": (3, 7), "cms": (2, 4), "ops": (1, 1)}


def test_vo_of_the_proxy_goes_before_the_unix_group(busy, config):
    labels = {"13": "/cms/Role=pilot", "14": "error", "15": "", "19": "atlas"}
    jobs = "".join(f"{line}\t{labels.get(line.split()[0], 'undefined')}\n"
                   for line in (busy / "q.tsv").read_text().splitlines())
    factories = (busy / "q-factory.tsv").read_text().replace("\n", "\tcms\n")
    add_guarded(busy, jobs, factories, SAFE_TEXT % "x509UserProxyFirstFQAN ?: x509UserProxyVOName")
    vos = queue_of(busy, *config("[vo atlas]\n[vo cms]\nfqans = /cms\n"))["vos"]
    assert {vo["name"]: vo["WaitingJobs"] for vo in vos} == {"atlas": 7 - 4 + 1, "cms": 4 + 4 + 17}


def test_attribute_must_be_a_name(config):
    done = glueq(*config("[condor]\nvo_attribute = a)+(b\n"), "--replay", CAPTURES / "busy", "json")
    assert_fails(done, "glueq.conf", "name of a job attribute", status=2)


def test_unlisted_group_counts_in_its_parent_or_in_default(busy, config):
    write(busy / "groups.txt", "GROUP_Atlas\n")
    queues = figures("--replay", busy, *config("[condor]\nqueue_per_group = yes\n"))["queues"]
    assert {queue["name"]: queue["RunningJobs"] for queue in queues} == {"GROUP_Atlas": 3, "default": 5}


def test_pool_without_groups(busy, config):
    write(busy / "groups.txt", "Not defined\n")
    queues = figures("--replay", busy, *config("[condor]\nqueue_per_group = yes\n"))["queues"]
    assert [(queue["name"], queue["RunningJobs"]) for queue in queues] == [("default", 8)]


@pytest.mark.parametrize("name", OUTPUTS)
def test_banner_and_crlf(busy, name):
    write(busy / name, "Welcome to the pool\n\n" + (busy / name).read_text())
    edit(busy / name, "\n", "\r\n")
    assert_true(busy)


@pytest.mark.parametrize("name", OUTPUTS)
@pytest.mark.parametrize("kept", [0, -3])
def test_empty_or_cut_output_fails(busy, name, kept):
    write(busy / name, (busy / name).read_text()[:kept])
    assert_fails(glueq("--replay", busy, "json"), "condor_")


def test_list_cut_between_rows_fails(busy):
    write(busy / "q.tsv", "".join((busy / "q.tsv").read_text().splitlines(keepends=True)[:20]))
    assert_fails(glueq("--replay", busy, "json"), "lists 20 jobs", "show 26")


@pytest.mark.parametrize("whole", [True, False])
def test_a_second_list_goes_before_a_short_one(busy, whole):
    jobs = (busy / "q.tsv").read_text()
    short = "".join(jobs.splitlines(keepends=True)[:20])
    add_guarded(busy, jobs if whole else short, (busy / "q-factory.tsv").read_text())
    write(busy / "q.tsv", short)
    if whole:
        assert_true(busy)
    else:
        assert_fails(glueq("--replay", busy, "json"), "lists 20 jobs", "show 26")


def test_old_ad_is_no_failure(tmp_path):
    idle = recordings.copy(CAPTURES / "idle", tmp_path / "idle")
    write(idle / "schedd.tsv", "ce.example.org\t10000\t0\t20\t300\t0\n")
    assert_true(idle)


@pytest.mark.parametrize("date", ["x\ny", "1\t2"])
def test_owner_cannot_break_the_list_through_qdate(busy, date):
    add_guarded(busy, (busy / "q.tsv").read_text(), (busy / "q-factory.tsv").read_text())
    edit(busy / "q.tsv", "alice001\t1798177498", f"alice001\t{date}")
    assert_true(busy)


def test_bad_row_fails_by_line_without_a_second_answer(busy):
    edit(busy / "q.tsv", "alice001\t1798177498", "alice001\tx\ny")
    assert_fails(glueq("--replay", busy, "json"), "condor_q", "line 28", "13 fields")


@pytest.mark.parametrize("value, cores", [
    ("error", 1), ("-4", 1), ("0", 1), ("3.0", 3), ("9223372036854775807", 10000000)])
def test_any_request_of_cpus_is_read(busy, value, cores):
    edit(busy / "q.tsv", "undefined\t2\t1\t", f"undefined\t{value}\t1\t")
    assert queue_of(busy)["QueuedCores"] == 44 - 2 + cores


def test_job_that_waits_again_counts_its_request(busy):
    edit(busy / "q.tsv", "undefined\tundefined\t2\t1\t", "1798177500\t6\t2\t1\t")
    assert_true(busy)


def test_exiting_past_deferral_and_unknown_states(busy):
    edit(busy / "q.tsv", "\n4\t0\t2\t", "\n4\t0\t6\t")
    edit(busy / "q.tsv", "\n18\t1\t5\t", "\n18\t1\t9\t")
    edit(busy / "q.tsv", "1800769497", "1798177500")
    edit(busy / "status.tsv", "Claimed\tSuspended", "Dreaming\tSuspended")
    done = glueq("--replay", busy, "json")
    queue = json.loads(done.stdout)["queues"][0]
    wanted = {"RunningJobs": 8, "ExitingJobs": 1, "RunningCores": 14, "OtherJobs": 1, "DeferredJobs": 0,
              "QueuedJobs": 30, "TotalCPUs": 25, "FreeCPUs": 7}
    assert {name: queue[name] for name in wanted} == wanted
    assert "JobStatus '9'" in done.stderr and "'Dreaming'" in done.stderr


def test_real_cpu_counts_and_extra_fields(busy):
    edit(busy / "status.tsv", "Idle\t4\t", "Idle\t4.0\t")
    for name in ("status.tsv", "q.tsv"):
        edit(busy / name, "\n", "\tmore\n")
    assert_true(busy)
    assert glueq("--replay", busy, "json").stderr.count("extra fields") == 2


def test_limits_of_the_schedd(busy):
    edit(busy / "schedd.tsv", "10000", "10")
    write(busy / "max-submitted.txt", "500\n")
    queue = queue_of(busy)
    assert (queue["MaxRunningJobs"], queue["MaxTotalJobs"], queue["FreeJobSlots"]) == (10, 500, 2)
    write(busy / "max-submitted.txt", "MIN({24102, 10000})\n")
    assert (queue_of(busy)["Status"], queue_of(busy)["MaxTotalJobs"]) == ("Production", None)


def test_groups_share_the_schedds_run_limit(busy, config):
    running = int(next(iter(truth.read_truth(busy / "truth.tsv").values()))["RunningJobs"])
    edit(busy / "schedd.tsv", "10000", str(running + 1))
    queues = figures("--replay", busy, *config("[condor]\nqueue_per_group = yes\n"))["queues"]
    assert len(queues) > 1 and {queue["FreeJobSlots"] for queue in queues} == {1}


def test_local_schedd_is_found_by_its_jobs_or_by_name(schedds, config):
    edit(schedds / "schedd.tsv", "ce2.example.org\t10000", "ce2.example.org\t0")
    assert queue_of(schedds)["Status"] == "Production"
    assert queue_of(schedds, *config("[condor]\nschedd = ce2\n"))["Status"] == "Queueing"
    assert_fails(glueq("--replay", schedds, *config("[condor]\nschedd = ce3\n"), "json"), "'ce3'")
    edit(schedds / "schedd.tsv", "\t1\t5\t", "\t1\t4\t")
    assert_fails(glueq("--replay", schedds, "json"), "schedd in [condor]")


def test_both_options_together(config):
    options = config("[condor]\nall_schedds = yes\nqueue_per_group = yes\n")
    queues = by_name(figures("--replay", CAPTURES / "schedds", *options)["queues"])
    assert [queues[name]["QueuedJobs"] for name in ("group_atlas", "group_cms", "default")] == [3, 5, 0]
