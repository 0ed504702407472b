"""The Grid Engine backend, on real recordings and on answers written here."""

import pytest

from support import recordings, truth
from support.print_sge import LISTING, QUEUE_NAMES, WITH_START_TIME, details, document, fields, resource
from support.program import DATA, assert_fails, by_name, figures, glueq, write

CAPTURES = DATA / "sge"
BUSY = CAPTURES / "busy"
NOW = 1800000000
NODE_KINDS = ("Busy", "Free", "Idle", "Down", "Offline", "Other")


def job(number=1, state="qw", slots=1, **more):
    return f"<job_list>{fields(JB_job_number=number, state=state, slots=slots, **more)}</job_list>"


def instance(name="a@n1", *jobs, used=0, total=8, cpus=8, left=None, h_rt="infinity", **more):
    """`left` is the resource `slots`, as (type, value)."""
    return "".join([
        "<Queue-List>", fields(name=name, slots_used=used, slots_total=total, **more),
        resource("num_proc", "hl", cpus) if cpus else "",
        resource("slots", *(left or ("qc", total - used))), resource("h_rt", "qf", h_rt),
        *jobs, "</Queue-List>",
    ])


@pytest.fixture
def cell(tmp_path):
    """Makes a recording. Answers in `more` come before the usual ones."""
    def make(instances, waiting=(), more=()):
        names = {text.split("<name>")[1].split("@")[0] for text in instances}
        return recordings.make(tmp_path / "cell", [
            *more,
            (LISTING, document(instances, waiting)),
            (QUEUE_NAMES, "".join(f"{name}\n" for name in sorted(names))),
            (WITH_START_TIME, document([], [])),
        ], now=NOW)
    return make


def queues(recording):
    return by_name(figures("--replay", recording)["queues"])


def pick(published, *names):
    return tuple(published[name] for name in names)


@pytest.mark.parametrize("capture", sorted(CAPTURES.iterdir()), ids=lambda path: path.name)
def test_captures_give_their_truth(capture):
    truth.assert_true(capture / "truth.tsv", lambda form: glueq("--replay", capture, form))


def test_a_host_that_shows_no_policy_keeps_its_counts_and_waits(tmp_path):
    """Only the commands of the capture answer, and none of them shows all host groups."""
    done = glueq("json", env={"PATH": str(recordings.stand_ins(BUSY, tmp_path / "bin"))})
    assert done.stderr.count("\n") == 1 and "qconf -sc exited with status 64" in done.stderr
    short = truth.read_json(done.stdout)["short"]
    assert pick(short, "RunningJobs", "WaitingJobs", "FreeCPUs", "FreeJobSlots") == ("5", "15", "5", "None")
    assert short["EstimatedResponseTime"].isdigit()


def test_cluster_counts_each_job_and_host_once():
    cluster = figures("--replay", BUSY)["cluster"]
    states = ("Running", "Exiting", "Queued", "Held", "Deferred", "Suspended", "Other")
    assert pick(cluster, *(f"{state}Jobs" for state in states)) == (10, 1, 22, 4, 1, 1, 1)
    assert pick(cluster, "CapacityCPUs", "TotalCPUs", "FreeCPUs", "ArrayParents") == (32, 19, 6, 2)
    assert pick(cluster, *(f"{kind}Nodes" for kind in NODE_KINDS)) == (0, 3, 0, 1, 1, 0)


def test_hosts_have_their_names_and_reasons():
    lines = [line.split() for line in glueq("--replay", BUSY, "nodes").stdout.splitlines()]
    closed = {line[0]: line[-2:] for line in lines if line[0] in ("down", "offline")}
    assert closed == {"down": ["unreachable", "wn004.example.org"],
                      "offline": ["disabled", "wn003.example.org"]}


def test_vos_follow_the_owners_groups(tmp_path):
    recording = recordings.copy(BUSY, tmp_path / "busy")
    write(recording / "accounts.tsv", "".join(f"user\t{vo}001\t{vo}\n" for vo in ("alice", "cms")))
    config = write(tmp_path / "glueq.conf", "[vo alice]\n[vo cms]\n")
    vos = by_name(by_name(figures("--config", config, "--replay", recording)["queues"])["short"]["vos"])
    assert pick(vos["alice"], "RunningJobs", "QueuedJobs", "HeldJobs") == (3, 5, 2)
    assert pick(vos["cms"], "QueuedJobs", "SuspendedJobs", "OtherJobs") == (1, 1, 1)


@pytest.mark.parametrize("line, version", [
    ("SGE 8.1.9", "8.1.9"), ("GE 6.2u5", "6.2u5"), ("OGS/GE 2011.11p1", "2011.11p1"),
    ("UGE 8.6.4", "8.6.4"), ("AGE 2023.1.0 (8.8.0)", "2023.1.0"), ("Welcome 2 you\nOCS 9.0.1", "9.0.1"),
])
def test_version(cell, line, version):
    recording = cell([instance()], more=[(["qstat", "-help"], f"{line}\nusage: qstat [options]\n")])
    assert glueq("--replay", recording).stdout.startswith(f"sge {version},")


@pytest.mark.parametrize("letters, placed, figure", [
    *((letters, True, "RunningJobs") for letters in ("r", "t", "hr", "Rr", "Rt")),
    *((letters, True, "ExitingJobs") for letters in ("dr", "dt", "dS", "dRr")),
    *((letters, True, "SuspendedJobs") for letters in ("s", "S", "T", "ts", "RS", "P")),
    ("qw", False, "QueuedJobs"), ("Rq", False, "QueuedJobs"), ("hqw", False, "HeldJobs"),
    ("hRq", False, "HeldJobs"), ("Eqw", False, "OtherJobs"), ("Ehqw", False, "OtherJobs"),
])
def test_job_states(cell, letters, placed, figure):
    one = job(state=letters)
    recording = cell([instance("a@n1", one, used=1)]) if placed else cell([instance()], [one])
    assert pick(queues(recording)["a"], figure, "TotalJobs") == (1, 1)


def test_unknown_state_is_other_with_one_warning(cell):
    recording = cell([instance()], [job(1, "Yq"), job(2, "Yq")])
    assert queues(recording)["a"]["OtherJobs"] == 2
    assert glueq("--replay", recording, "json").stderr.count("unknown state 'Yq'") == 1


@pytest.mark.parametrize("letters, status, total, free, kind", [
    (None, "Production", 8, 6, "Free"),
    ("a", "Production", 8, 0, "Busy"),
    *((letters, "Queueing", 2, 0, "Offline") for letters in ("d", "D", "s", "C", "ad")),
    *((letters, "Queueing", 2, 0, "Other") for letters in ("E", "c", "o", "S", "aA", "Z")),
    *((letters, "Queueing", 0, 0, "Down") for letters in ("u", "adu")),
])
def test_instance_states(cell, letters, status, total, free, kind):
    published = figures("--replay", cell([instance("a@n1", job(1, "r", 2), used=2, state=letters)]))
    assert pick(published["queues"][0], "Status", "TotalCPUs", "FreeCPUs") == (status, total, free)
    assert pick(published["cluster"], "RunningJobs", f"{kind}Nodes") == (1, 1)


@pytest.mark.parametrize("instances, of_a, of_cluster", [
    pytest.param([instance(total=99)], (8, 8), (8, 8), id="more slots than CPUs"),
    pytest.param([instance(left=("hc", 6))], (6, 6), (6, 6), id="host limit"),
    pytest.param([instance(), instance("b@N1", job(1, "r", 5), used=5)], (8, 3), (8, 3), id="shared host"),
    pytest.param([instance(total=2), instance("b@n1", total=3)], (2, 2), (5, 5), id="split host"),
    pytest.param([instance("a@n1", job(1, "r", 10), used=10)], (8, 0), (8, 0), id="overbooked"),
    pytest.param([instance(slots_resv=3), instance("b@n1")], (8, 5), (8, 5), id="reservation"),
    pytest.param([instance(cpus=None, state="au"), instance("a@n2")], (8, 8), (8, 8), id="never reported"),
])
def test_cpus(cell, instances, of_a, of_cluster):
    published = figures("--replay", cell(instances))
    assert pick(published["queues"][0], "TotalCPUs", "FreeCPUs") == of_a
    assert pick(published["cluster"], "TotalCPUs", "FreeCPUs") == of_cluster


def test_a_limit_on_the_cells_slots_lowers_no_cpus(cell):
    published = figures("--replay", cell([instance(f"a@n{n}", left=("gc", 3)) for n in (1, 2)]))
    for part in (published["cluster"], published["queues"][0]):
        assert pick(part, "TotalCPUs", "FreeCPUs", "FreeJobSlots") == (16, 16, 3)


@pytest.mark.parametrize("text, seconds", [
    ("100:00:00", 360000), ("43200", 43200), ("2:01:00:00", 176400), ("1::", 3600), ("0:0:30", 30),
    ("7200.000000", 7200), ("INFINITY", "unlimited"),
])
def test_limits(cell, text, seconds):
    recording = cell([instance("a@n1", h_rt="10"), instance("a@n2", h_rt=text)])
    assert queues(recording)["a"]["MaxWallTime"] == seconds


def test_queue_without_hosts_has_its_limits_from_qconf(cell):
    definition = "qname b\nhostlist NONE\ns_rt 47:00:00,[x=1:00:00], \\\n  [y=2:00:00]\nh_rt 48:00:00\n"
    recording = cell([instance()], [job()], [
        (QUEUE_NAMES, "a\nb\n"), (["qconf", "-sq", "*"], definition + "s_cpu INFINITY\nh_cpu 60\n")])
    got = pick(queues(recording)["b"], "Status", "MaxWallTime", "MaxCPUTime", "TotalJobs")
    assert got == ("Closed", 47 * 3600, 60, 0)


def test_cell_without_queues(cell):
    recording = cell([], [job()], [(QUEUE_NAMES, (1, "", "no cqueue list defined\n"))])
    assert figures("--replay", recording)["cluster"]["QueuedJobs"] == 1


@pytest.mark.parametrize("request_, reached", [
    (None, "aa ab c"), ("aa", "aa"), (["aa", "c"], "aa c"), ("a?", "aa ab"), ("!aa", "ab c"), ("!!c", "c"),
    ("aa | c", "aa c"), ("c|aa&ab", "c"), ("a*&!(ab|c)", "aa"), ("(aa", ""), ("aa|", ""), ("gone", ""),
    ("(" * 2000 + "c", ""), ("*@n1.example.org", "aa c"), ("*@N[23]*", "ab c"), ("*@n2", "ab"),
    ("aa@n2.example.org", ""), ("*@@one", "aa c"), ("a*@@t*", "ab"), ("*@@one|@two", "aa ab c"),
    ("a*@@T*", "ab"), ("*@@gone", ""), ("*@@none", ""),
], ids=lambda value: str(value)[:20])
def test_queue_requests(cell, request_, reached):
    places = ("aa@n1", "ab@n2", "c@n1", "c@n3")
    recording = cell([instance(f"{place}.example.org") for place in places], [job(hard_req_queue=request_)], [
        (["qconf", "-shgrpl"], "@none\n@one\n@two\n"),
        (["qconf", "-shgrp_resolved", "@one"], "n1.example.org n9.example.org\n"),
        (["qconf", "-shgrp_resolved", "@two"], "N2.example.org\n"),
        (["qconf", "-shgrp_resolved", "@gone"], (1, "", 'Host group "@gone" does not exist\n')),
        (["qconf", "-shgrp_resolved", "@none"], ""),
        (["qconf", "-shgrp", "@none"], "group_name @none\nhostlist NONE\n"),
    ])
    published = figures("--replay", recording)
    assert [queue["name"] for queue in published["queues"] if queue["QueuedJobs"]] == reached.split()
    assert published["cluster"]["QueuedJobs"] == 1


def test_parallel_tasks_across_queues(cell):
    shares = [job(7, "r", 3, tasks=1), job(7, "r", 1, tasks=2)]
    published = figures("--replay", cell([instance(name, *shares, used=4) for name in ("a@n1", "b@n2")]))
    for part in (published["cluster"], *published["queues"]):
        assert pick(part, "RunningJobs", "RunningCores") == (2, 8)
    assert published["cluster"]["ArrayParents"] == 1


@pytest.mark.parametrize("tasks, count", [("2,4-10:1", 8), ("35236337", 1), ("1-2000000:2", 1000000),
                                          ("-6--2:1", 5), ("-16--12:2,-8--2:2", 7), ("-10", 1)])
def test_task_lists(cell, tasks, count):
    recording = cell([instance()], [job(slots=2, tasks=tasks)])
    assert pick(queues(recording)["a"], "QueuedJobs", "QueuedCores") == (count, 2 * count)


@pytest.mark.parametrize("slots", [20000000, -1, -1294967296])
def test_no_request_of_slots_fails_the_run(cell, slots):
    recording = cell([instance()], [job(1, slots=slots), job(2, "hqw", slots, tasks="1-1000000:1")])
    assert pick(queues(recording)["a"], "QueuedJobs", "HeldJobs") == (1, 1000000)


def test_univa_spellings(cell):
    running = job(1, "r", JAT_start_time="2027-01-15T07:40:15.092", jclass_name="")
    waiting = [job(number, JB_submission_time="2027-01-15T07:00:00.500", jclass_name="") for number in (2, 3)]
    recording = cell([instance("a@n1", running, used=1, cpus="8.000000", np_load_avg=0.1)], waiting, [
        (WITH_START_TIME, document([], waiting)),
        (["qstat", "-xml", "-j", "2,3"], details([(2, (NOW - 1) * 1000), (3, (NOW + 1) * 1000)])),
    ])
    assert pick(queues(recording)["a"], "RunningJobs", "QueuedJobs", "DeferredJobs") == (1, 1, 1)


def with_details(cell, answer):
    return cell([instance()], [job()], [
        (WITH_START_TIME, document([], [job()])), (["qstat", "-xml", "-j", "1"], answer)])


@pytest.mark.parametrize("inner", ["<ST_name>1</ST_name>", "<><ST_name>1</ST_name></>"])
def test_job_that_left_between_commands(cell, inner):
    assert queues(with_details(cell, f"<unknown_jobs>{inner}</unknown_jobs>\n"))["a"]["QueuedJobs"] == 1


def test_start_time_after_2038(cell):
    assert queues(with_details(cell, details([(1, -2147408896)])))["a"]["DeferredJobs"] == 1


def test_qmaster_lost_between_commands(cell):
    answer = "<comunication_error><AN_text>got send error</AN_text></comunication_error>\n"
    assert_fails(glueq("--replay", with_details(cell, answer), "json"), "qstat -xml -j", "got send error")


@pytest.mark.parametrize("answer, words", [
    ((1, "", "error: failed receiving gdi request response\n"), "failed receiving"),
    (details([(1, NOW)]), "found <detailed_job_info>"),
    ("<job_info><cluster_queue_summary/></job_info>", "sge_qstat"),
    (document([instance(used=3)], []), "jobs are hidden"),
    (document([job(state="r")], []), "neither in a queue instance"),
    (document([instance()], [job(slots="many")]), "'many'"),
    (document([instance()], [job(tasks="9-1")]), "'9-1'"),
    (document([instance()], [job(state=None)]), "lacks"),
    (document([instance(h_rt="soon")], []), "h_rt 'soon'"),
    ('<!DOCTYPE job_info [<!ENTITY e "1">]><job_info>&e;</job_info>', "DOCTYPE"),
], ids=lambda value: value[:20] if isinstance(value, str) else None)
def test_bad_listing(cell, answer, words):
    assert_fails(glueq("--replay", cell([instance()], more=[(LISTING, answer)]), "json"), words)


def test_queue_filtered_out_of_a_recording(tmp_path):
    recording = recordings.copy(CAPTURES / "idle", tmp_path / "idle")
    write(recording / "qstat-full.xml", document([instance("ops@h"), instance("paused@h")], []))
    assert_fails(glueq("--replay", recording, "json"), "@main", "sge_qstat")


DAMAGE = {
    "empty": lambda text: b"",
    "half": lambda text: text[:len(text) // 2],
    "half of the lines": lambda text: b"".join(text.splitlines(True)[:text.count(b"\n") // 2]),
    "banner": lambda text: b"Welcome to the cluster\n" + text,
    "short banner": lambda text: b"Welcome\n" + text,
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", [row["stdout"] for row in recordings.rows(BUSY)])
def test_damaged_answer_gives_the_truth_or_fails(tmp_path, name, damage):
    recording = recordings.copy(BUSY, tmp_path / "busy")
    (recording / name).write_bytes(DAMAGE[damage]((BUSY / name).read_bytes()))
    done = glueq("--replay", recording, "json")
    if done.returncode == 0 or damage == "crlf":
        truth.assert_published("json", done.stdout, truth.read_truth(BUSY / "truth.tsv"))
    else:
        assert_fails(done, name.split("-")[0])


@pytest.mark.parametrize("options, refused", [
    ("-u * -s rp -ext -g d\n# -q short\n", None), ("-u $user\n-q short\n", "-q"), ("-l arch=x", "-l"),
    ("-qs u", "-qs"), ("-g c", "-g"), ("-U me", "-U"), ("-pe mpi", "-pe"),
])
def test_default_options(tmp_path, options, refused):
    commands = recordings.stand_ins(CAPTURES / "idle", tmp_path / "bin")
    (tmp_path / "cell/common").mkdir(parents=True)
    defaults = write(tmp_path / "cell/common/sge_qstat", options)
    config = write(tmp_path / "glueq.conf", f"[environment]\nSGE_ROOT = {tmp_path}\n")
    done = glueq("--config", config, "json", env={"PATH": str(commands), "SGE_CELL": "cell"})
    if refused:
        assert_fails(done, str(defaults), f"option {refused} ")
    else:
        truth.assert_published("json", done.stdout, truth.read_truth(CAPTURES / "idle/truth.tsv"))
