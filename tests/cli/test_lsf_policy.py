"""The policy of LSF sites: recordings of a real volclava, one constructed for IBM LSF, and copies
changed as volclava's source and IBM's manuals say that the commands print."""

import json
import re
import shlex

import pytest

from support import print_lsf, recordings, truth
from support.program import DATA, assert_fails, by_name, glueq, output, write
from support.recordings import edit

RECORDED = DATA / "lsf-policy"
SITE = "[vo atlas]\n[vo cms]\n[vo alice]\nusers = alice001, alice002\n"
HOUR = 3600

# The default jobs that started when the best placed member of the VO submitted more than fit.
STARTED = {
    "gpus": {"gpu": {"atlas": 1}, "grid": {"atlas": 11}},
    "host-limit": {"grid": {"atlas": 5}},
    "interactive-only": {"grid": {"atlas": 0}},
    "load-threshold": {"grid": {"atlas": 0}},
    "memory": {"grid": {"atlas": 5}},
    "min-slots": {"grid": {"atlas": 3}},
    "queue-limit-suspended": {"grid": {"atlas": 2}},
    "queue-users": {"grid": {"atlas": 11, "alice": 11, "cms": 0}, "open": {"cms": 11}},
    "select": {"grid": {"atlas": 3}},
    "user-limit-slots": {"grid": {"alice": 4}},
    "user-limits": {"grid": {"atlas": 3, "alice": 1, "cms": 9}},
    "window-closing": {"grid": {"atlas": 0}},
    # Worked out from their about.txt:
    "ibm": {"grid": {"alice": 9, "atlas": 2, "cms": 0}, "gpu": {"alice": 1}, "lic": {"cms": 4, "atlas": 2}},
    "ibm-host-limit": {"anyhost": {"atlas": 4}},
}


class Site:
    """A copy of a recording, to be changed."""

    def __init__(self, name, directory):
        self.path = recordings.copy(RECORDED / name, directory / name)
        self.config = write(directory / "conf", SITE)

    def edit(self, file, old, new):
        edit(self.path / f"{file}.out", old, new)
        return self

    def answer(self, argv, out, status=0, errors=""):
        """The first row of a command counts."""
        head, *rows = (self.path / "commands.tsv").read_text().splitlines()
        write(self.path / f"{len(rows)}.out", out)
        write(self.path / f"{len(rows)}.err", errors)
        row = f"{shlex.join(argv)}\t{status}\t{len(rows)}.out\t{len(rows)}.err"
        write(self.path / "commands.tsv", "\n".join([head, row, *rows, ""]))
        return self

    def run(self, *args, **options):
        return glueq("--config", self.config, "--replay", self.path, *args, **options)

    def figures(self):
        done = self.run("json")
        assert done.returncode == 0, done.stderr
        self.warnings = done.stderr.splitlines()
        document = json.loads(done.stdout)
        return {"cluster": document["cluster"], **by_name(document["queues"])}

    def slots(self, queue="grid"):
        return {vo["name"]: vo["FreeJobSlots"] for vo in self.figures()[queue]["vos"]}

    def order(self):
        return [job["id"] for job in json.loads(self.run("pending", "--json").stdout)["jobs"]]


@pytest.fixture
def site(tmp_path):
    return lambda name: Site(name, tmp_path)


def assert_has(item, **true):
    assert {name: item[name] for name in true} == true


@pytest.mark.parametrize("name", STARTED)
def test_slots_are_the_jobs_that_started(site, name):
    lsf = site(name)
    for queue, started in STARTED[name].items():
        assert_has(lsf.slots(queue), **started)
    assert lsf.warnings == []


def test_gpus_and_memory(site):
    lava = site("gpus").figures()
    assert_has(lava["cluster"], TotalGPUs=2, FreeGPUs=1, RunningGPUs=1, QueuedGPUs=0, TotalMemory=3 * 24102,
               FreeMemory=3 * 20 * 1024, LimitedJobs=0, UnrunnableJobs=0)
    assert_has(lava["grid"], RunningGPUs=0, MaxMainMemory=24102)
    ibm = site("ibm").figures()
    assert_has(ibm["cluster"], TotalGPUs=4, FreeGPUs=1, RunningGPUs=3, QueuedGPUs=10, UnrunnableJobs=1)
    assert_has(ibm["grid"], TotalGPUs=0, FreeMemory=40.5 * 1024)
    assert_has(site("select").figures()["cluster"], TotalGPUs=None, RunningGPUs=None, TotalMemory=None)


def test_constructed_recording_counts_its_jobs():
    truth.assert_true(RECORDED / "ibm/truth.tsv", lambda form: glueq("--replay", RECORDED / "ibm", form))


@pytest.mark.parametrize("words, admitted", [
    ("cms002", {"cms"}), ("u_atlas/ u_cms/", {"atlas", "cms"}), ("all users", {"atlas", "cms", "alice"}),
    ("all ~u_atlas/ ~alice001", {"cms", "alice"}), ("everyone/", {"atlas", "cms", "alice"}),
    ("u_atlas/ ~atlas001 ~atlas002", set()), ("alice/", {"alice"})])
def test_words_of_users(site, words, admitted):
    lsf = site("queue-users").edit("bqueues-l", "alice001 u_atlas/", words)
    lsf.edit("bugroup-w-r", "u_cms ", "everyone     all users\nu_cms ")
    assert lsf.slots() == {vo: 11 * (vo in admitted) for vo in ("atlas", "cms", "alice")}


def user_row(name, most="-", per_cpu="-"):
    return f"{name:19} {per_cpu:>4} {most:>6}"


# Of 12 slots, atlas001 has 2 and alice001 has 1, all on wn003. u_atlas may have 5, alice001 2, alice002 1.
@pytest.mark.parametrize("edits, true", [
    ([("busers-all", user_row("default"), user_row("default", 4)),
      ("busers-all", "cms00", "ops00")], {"cms": 4, "atlas": 3}),
    ([("busers-all", user_row("default"), user_row("default", 1))], {"cms": 9}),  # its users have rows
    ([("busers-all", user_row("u_cms"), user_row("u_cms", 0))], {"cms": 0}),
    ([("bugroup-w-r", "atlas001 atlas002", "atlas001 atlas002 cms001 cms002")], {"cms": 3}),
    ([("busers-all", user_row("u_cms"), user_row("u_cms", per_cpu=0.3))], {"cms": 2 + 2 + 1}),
    ([("busers-all", user_row("u_atlas", 5), user_row("u_atlas", per_cpu=0.5))], {"atlas": 2 + 2 + 0}),
    ([("busers-all", user_row("default"), user_row("default", per_cpu=0.2)),
      ("busers-all", "cms00", "ops00")], {"cms": 3, "atlas": 3}),
    ([("bhosts-w", "ok                 -", "ok                 1"),
      ("busers-all", user_row("alice001", 2), user_row("alice001"))], {"cms": 3, "alice": 2}),
    ([("bqueues-l", "-    -    -    -     1", "-    -  0.3    -     1")], {"cms": 2 + 2 + 1}),
    ([("bqueues-l", "-    -    -    -     1", "-    -  0.2    -     1")], {"cms": 1 + 1 + 0}),
    ([("bqueues-w", "-    -    -    -     1", "-    -    -    0     1")], {"cms": 0}),
])
def test_limits_of_users_groups_and_hosts(site, edits, true):
    lsf = site("user-limits")
    for change in edits:
        lsf.edit(*change)
    assert_has(lsf.slots(), **true)


def test_a_member_without_jobs_is_known_from_busers(site):
    lsf = site("user-limit-slots")
    write(lsf.config, "[vo alice]\n")
    assert lsf.slots() == {"alice": 4}
    write(lsf.config, "[vo alice]\nusers = alice001\n")
    assert lsf.slots() == {"alice": 0}


def test_a_job_that_waits_to_resume_keeps_lower_queues_off_its_host():
    """The recording's job 16 gives that as its reason. wn002 has 2 of the 11 free slots."""
    queues = by_name(json.loads(output("--replay", DATA / "lsf/volclava-busy", "json"))["queues"])
    assert [queues[name]["FreeJobSlots"] for name in ("short", "long", "anyhost")] == [6, 4, 9]


@pytest.mark.parametrize("limits, slots, too_few", [("2 8", 6, 1), ("2 3 8", 4, 1), ("8", 12, None)])
def test_smallest_and_default_job(site, limits, slots, too_few):
    lsf = site("min-slots").edit("bqueues-l", "4 4 8", limits)
    assert lsf.slots()["atlas"] == slots
    assert ("at least 2 cores" in lsf.run("estimate", "--cores", 1).stdout) == bool(too_few)


# Three hosts have 20G, 71G of tmp and 4, 4 and 3 free slots. They share 3 of lic; wn003 has 1 GPU left.
@pytest.mark.parametrize("requirement, slots", [
    ("rusage[mem=10240]", 6), ("rusage[mem=10241]", 3), ("rusage[mem=7G:duration=10:decay=1]", 6),
    ("rusage[tmp=40000]", 3), ("rusage[lic=1]", 3), ("rusage[lic=2, mem=100]", 1), ("rusage[lic=0]", 11),
    ("order[mem] rusage[lic=1:ngpus=1] span[hosts=1]", 1), ("rusage[r1m=1]", 11), ("rusage[mem=30G]", 0),
    ("select[type==any]", 11)])
def test_what_a_queue_reserves(site, requirement, slots):
    lsf = site("gpus").edit("bqueues-l", "HOSTS:  all\n", f"HOSTS:  all\nRES_REQ:  {requirement}\n")
    assert lsf.slots()["atlas"] == slots


@pytest.mark.parametrize("requirement, slots", [
    ("rusage[mem=12000]", 3), ("rusage[mem=6000/task]", 4), ("span[hosts=1]", 5), ("rusage[lic=1]", 3),
    ("rusage[mem=12000] span[ptile=1]", 1)])
def test_what_a_job_of_two_slots_reserves(site, requirement, slots):
    lsf = site("gpus").edit("bqueues-l", "HOSTS:  all\n", f"HOSTS:  all\nRES_REQ:  {requirement}\n")
    lsf.edit("bqueues-l", " RUNLIMIT                \n 120.0 min", " RUNLIMIT PROCLIMIT\n 120.0 min 2 8")
    assert lsf.slots()["atlas"] == slots


@pytest.mark.parametrize("rows, slots", [
    ("lic 9 0.0 wn002\n     wn003\n", 7), ("lic 2 0.0 wn001\nlic 9 0.0 wn003\n", 5), ("lic 5 1.0 ALL\n", 5),
    ("lic 2 0.0 ce wn001\nlic 9 0.0 wn002 wn003\n", None)])
def test_where_a_licence_is(site, rows, slots):
    lsf = site("gpus").edit("bqueues-l", "HOSTS:  all\n", "HOSTS:  all\nRES_REQ:  rusage[lic=1]\n")
    lsf.edit("bhosts-l", " lic ngpus", " old ngpus")
    lsf.answer(["bhosts", "-s"], f"RESOURCE TOTAL RESERVED LOCATION\n{rows}")
    assert lsf.slots()["atlas"] == slots


def threshold(**values):
    names = "r15s r1m r15m ut pg io ls it tmp swp mem".split()
    return " loadSched " + " ".join(values.get(name, "-") for name in names)


NO_THRESHOLD = " loadSched   -     -     -     -       -     -    -     -     -      -      -  "


# wn003 has r1m 18.2 and ut 99%, the other two 17.3 and 100%.
@pytest.mark.parametrize("values, slots", [
    ({"r1m": "17.3"}, 8), ({"r1m": "17.2"}, 0), ({"ut": "0.99"}, 3), ({"io": "90000"}, 11),
    ({"mem": "20480M"}, 11), ({"mem": "20.1G"}, 0), ({"it": "10"}, 3)])
def test_thresholds(site, values, slots):
    assert site("gpus").edit("bqueues-l", NO_THRESHOLD, threshold(**values)).slots()["atlas"] == slots


@pytest.mark.parametrize("file", ["bqueues-l", "bhosts-l"])
def test_reservations_take_a_host_to_its_threshold(site, file):
    """From 21G a second job of 9000 MB finds 12504 MB. The third host has 13G."""
    assert site("memory").edit(file, NO_THRESHOLD, threshold(mem="12505M")).slots()["atlas"] == 3


def test_a_threshold_on_the_sites_own_index_is_unknown(site):
    own = "\n            scratch\n loadSched    5.0\n loadStop       -\n\nUSERS"
    lsf = site("gpus").edit("bqueues-l", "\nUSERS", own).edit("bhosts-l", " lic ngpus", " scratch ngpus")
    assert lsf.slots()["atlas"] is None


@pytest.mark.parametrize("requirement", ["fs", "fs order[ut]", "order[ut] select[fs]"])
def test_a_condition_needs_no_select(site, requirement):
    assert site("select").edit("bqueues-l", "select[fs]", requirement).slots()["atlas"] == 3


def test_a_condition_that_no_host_meets(site):
    lsf = site("select").answer(["bhosts", "-w", "-R", "select[fs]"], "", 255,
                                "Not enough host(s) currently eligible\n")
    assert lsf.slots()["atlas"] == 0 and lsf.warnings == []


# It is Saturday 09:23:52, and the default job takes 4 hours.
@pytest.mark.parametrize("window, slots, opens", [
    ("8:00-13:24", 12, None), ("8:00-13:23", 0, 22 * HOUR + 36 * 60 + 8), ("20:00-14:00", 12, None),
    ("8-11 10:30-14", 12, None), ("5:18:00-1:8:00", 12, None), ("6:9:00-6:10:00 0:0:00-0:6:00", 0, 52568),
    ("8:00-10:30", 0, None), ("12:00-20:00", None, None), ("8:00-17:00 EDT", None, None)])
def test_run_windows(site, window, slots, opens):
    grid = site("window-closing").edit("bqueues-l", "8:00-10:30", window).figures()["grid"]
    assert grid["FreeJobSlots"] == slots
    assert slots or grid["EstimatedResponseTime"] == opens


def test_a_recording_has_the_time_zone_of_its_windows(site, tmp_path):
    lsf = site("window-closing").edit("bqueues-l", "8:00-10:30", "8:00-14:00")
    env = {"PATH": str(recordings.stand_ins(lsf.path, tmp_path / "bin")), "TZ": "CET-1"}
    assert glueq("record", tmp_path / "new", env=env).returncode == 0
    zone = next(row for row in recordings.rows(tmp_path / "new") if "time zone" in row["command"])
    assert lsf.slots()["atlas"] == 12
    assert lsf.answer(zone["argv"], (tmp_path / "new" / zone["stdout"]).read_text()).slots()["atlas"] == 0


def test_run_window_is_in_local_time(site):
    lsf = site("window-closing").edit("bqueues-l", "8:00-10:30", "8:00-14:00")
    edit(lsf.path / "about.txt", "TZ=UTC", "TZ=CET-1")
    assert lsf.slots()["atlas"] == 0


@pytest.mark.parametrize("old, new, slots", [
    ("\nRUN_WINDOW", "\nSCHEDULING POLICIES:  IGNORE_DEADLINE\n\nRUN_WINDOW", 12),
    ("RUNLIMIT", "OTHERLIMIT", 12), ("RUNLIMIT", "CPULIMIT", 0), ("RUN_WINDOW", "DISPATCH_WINDOW", 12)])
def test_a_window_binds_only_jobs_with_a_limit(site, old, new, slots):
    assert site("window-closing").edit("bqueues-l", old, new).slots()["atlas"] == slots


def records_of(lsf):
    return (lsf.path / "bjobs-UF.out").read_text().split(print_lsf.SEPARATOR)


def test_jobs_start_as_they_are_listed(site):
    lsf = site("order-fifo")
    assert lsf.order() == ["711", "712", "713", "714"]
    running, *waiting, last = records_of(lsf)
    write(lsf.path / "bjobs-UF.out", print_lsf.SEPARATOR.join([running, last, *waiting]))  # after btop
    assert lsf.order() == ["714", "711", "712", "713"]


def test_fair_share_goes_by_the_users_priorities(site):
    shares = ("SCHEDULING POLICIES:  FAIRSAHRE\nUSER_SHARES:  [default, 1]\n\nSHARE_INFO_FOR: grid/\n"
              "USER/GROUP SHARES PRIORITY STARTED CPU_TIME RUN_TIME\n ops001 1 0.111 1 0.0 9\n"
              " u_atlas 1 0.222 0 0.0 0\n cms001 1 0.333 0 0.0 0\n\nUSERS:")
    lsf = site("order-fifo").edit("bqueues-l", "USERS:", shares)
    lsf.answer(["bugroup", "-w", "-r"], "GROUP_NAME USERS\nu_atlas atlas0011 atlas001 \n")
    assert lsf.order() == ["714", "713", "711", "712"]


@pytest.mark.parametrize("reason, select, limited, unrunnable", [
    ("One of the user's groups has reached its job slot limit: 1 host", "", 4, 0),
    ("Queue's per-host job slot limit reached: 1 host", "", 4, 0),
    ("Job slot limit reached: 4 hosts", "", 0, 0),
    ("Job's resource requirements not satisfied: 1 host", "fs && ", 0, 4),
    ("Job's resource requirements not satisfied: 1 host", "mem>100 && ", 0, 0)])
def test_reasons_tell_what_holds_a_job_back(site, reason, select, limited, unrunnable):
    lsf = site("order-fifo").edit("bjobs-UF", "Job slot limit reached: 4 hosts", reason)
    lsf.edit("bjobs-UF", "select[", f"select[{select}")
    assert_has(lsf.figures()["grid"], LimitedJobs=limited, UnrunnableJobs=unrunnable)


@pytest.mark.parametrize("reasons, unrunnable", [
    ("Closed by LSF administrator: 1 host", 4),
    ("Closed by LSF administrator: 1 host;\n Job slot limit reached: 1 host", 0)])
def test_a_job_for_named_hosts_needs_one_that_is_up(site, reasons, unrunnable):
    lsf = site("order-fifo").edit("bjobs-UF", "Job slot limit reached: 4 hosts", reasons)
    lsf.edit("bjobs-UF", "</dev/null>;", "</dev/null>, Specified Hosts <wn002>;")
    assert lsf.figures()["grid"]["UnrunnableJobs"] == unrunnable


@pytest.mark.parametrize("holder, true", [("user or user group", {"cms": 4, "alice": 0}),
                                          ("queue", {"cms": 0, "alice": 0})])
def test_a_default_job_at_an_unread_limit_leaves_no_slot(site, holder, true):
    lsf = site("ibm")
    write(lsf.config, "[vo cms]\n[vo alice]\nusers = alice001\n")
    with open(lsf.path / "bjobs-o.out", "a") as jobs:
        jobs.write(f"16|0|PEND|lic|alice001|1|Mar  2 10:07|-|-|-|-|Resource (slot) limit defined on {holder} "
                   "has been reached;|-|select[type == local] rusage[solver=1.00]\n")
    assert lsf.slots("lic") == true


@pytest.mark.parametrize("argv, unknown", [
    (["busers", "all"], {"grid", "gpu", "lic"}),
    (["bugroup", "-w", "-r"], {"grid", "gpu", "lic"}),
    (["bhosts", "-l"], {"grid", "FreeMemory"}),
    (["bhosts", "-s"], {"lic"}),
    (["lshosts", "-w"], {"TotalMemory"}),
    (print_lsf.GPUS, {"gpu", "TotalGPUs"}),
    (["bhosts", "-w", "-R", "select[ngpus>0]"], {"gpu"}),
])
@pytest.mark.parametrize("answer", [("", 255, "out of order\n"), ("", 0, "")], ids=["fails", "silent"])
def test_a_failed_command_costs_only_the_figures_that_need_it(site, argv, unknown, answer):
    def some(figures):
        return {**{name: by_name(figures[name]["vos"])["alice"]["FreeJobSlots"] for name in STARTED["ibm"]},
                **{name: figures["cluster"][name]
                   for name in ("TotalJobs", "FreeCPUs", "TotalGPUs", "TotalMemory", "FreeMemory")}}

    lsf = site("ibm")
    true = some(lsf.figures())
    assert None not in true.values()
    assert some(lsf.answer(argv, *answer).figures()) == {**true, **dict.fromkeys(unknown)}
    assert len(lsf.warnings) == 1 and argv[0] in lsf.warnings[0]


def test_programs_that_are_missing_give_one_warning(tmp_path):
    done = glueq("json", env={"PATH": str(recordings.stand_ins(DATA / "lsf/ibm-constructed", tmp_path))})
    cluster = json.loads(done.stdout)["cluster"]
    assert_has(cluster, RunningJobs=10, FreeCPUs=12, FreeJobSlots=None)
    assert done.stderr.count("warning") == 1


def test_check_names_what_is_not_judged(site):
    lsf = site("ibm").edit("bqueues-l", "is 0 seconds", "is 60 seconds")
    lsf.edit("bqueues-l", "rusage[solver=1:duration=10]", "rusage[solver=1 || other=1]")
    for words in ("JOB_ACCEPT_INTERVAL", "lsb.resources", "queue lic: a RES_REQ with alternatives"):
        assert words in lsf.run("check").stdout


FORGED = ("Job <999>, User <alice001>, Project <p>, Status <RUN>, Queue <grid>, Command <c>\n"
          "Sat Dec 26 09:32:11: Submitted from host <ce>, CWD <$HOME>, 7 Task(s);\n")
TAIL = f"\n SCHEDULING PARAMETERS:\n loadSched -\n{print_lsf.SEPARATOR}\n"
TEXTS = ["a\nb", "\n\n", "\n RUNLIMIT\n junk\n", "\n SCHEDULING PARAMETERS:\n", f"\n{print_lsf.SEPARATOR}",
         "\nJob <x>\n", "\nJob <5>, \n", "\nNo unfinished job found\n", f"\n{print_lsf.SEPARATOR}\n{FORGED}",
         f"x>;\n{print_lsf.SEPARATOR}\n{FORGED}", f"x>;{TAIL}Job <999>\n", f"x>;{TAIL}{FORGED}",
         f"{TAIL}{FORGED}{TAIL}"]


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
@pytest.mark.parametrize("place", [0, 2, 4])
@pytest.mark.parametrize("old, new", [("CWD <$HOME>", "CWD <{}>"), (">, User", ">, Job Name <{}>, User"),
                                      ("<default>", "<{}>"), ("9999>", "9999>, Job Description <{}>")])
def test_a_line_break_affects_that_job_alone(site, old, new, place, text):
    lsf = site("order-fifo")
    records = records_of(lsf)
    assert old in records[place]
    records[place] = records[place].replace(old, new.format(text), 1)
    write(lsf.path / "bjobs-UF.out", print_lsf.SEPARATOR.join(records))
    assert lsf.figures()["cluster"]["TotalJobs"] == 5
    others = [str(job) for job in range(711, 715) if job != 710 + place]
    assert [job for job in lsf.order() if job in others] == others


def test_a_line_break_cannot_use_up_a_limit(site):
    forged = ("x>;\nSat Dec 26 09:22:47: Reserved <9> job slots on host(s) <9*wn002>;\n PENDING REASONS:\n"
              " Resource (slot) limit defined on queue has been reached;\n\n<")
    lsf = site("order-fifo").edit("bjobs-UF", "16: Submitted from host <ce>, CWD <$HOME",
                                  f"16: Submitted from host <ce>, CWD <{forged}")
    lsf.edit("bqueues-w", "-    -    -    -", "-    -    -    2")
    write(lsf.path / "bhosts-w.out", "HOST_NAME STATUS MAX NJOBS\nwn001 ok 4 1\nwn002 ok 4 0\n")
    assert lsf.slots()["cms"] == 1 + 2


def test_output_that_ends_after_a_separator_is_cut(site):
    lsf = site("order-fifo")
    write(lsf.path / "bjobs-UF.out", (lsf.path / "bjobs-UF.out").read_text() + print_lsf.SEPARATOR)
    assert_fails(lsf.run("json"), "cut")


def busy_cluster(directory, totals, lists):
    """Stand-ins for order-fifo. In turn, bqueues shows each total of pending slots, and bjobs lists
    each choice of the five records."""
    source, turns = RECORDED / "order-fifo", {}
    records = (source / "bjobs-UF.out").read_text().split(print_lsf.SEPARATOR)
    table = (source / "bqueues-w.out").read_text()
    turns["bqueues -w"] = [re.sub(r"5 +4", f"{total + 1} {total}", table) for total in totals]
    turns["bjobs -u all -UF"] = [print_lsf.SEPARATOR.join(records[int(i)] for i in kept) for kept in lists]

    def in_turn(argv, _):
        answers = turns.get(" ".join(argv))
        for number, text in enumerate(answers or []):
            write(directory / f"{argv[0]}{number}", text)
        calls = directory / f"{argv[0]}-calls"
        return answers and (f"echo >>{calls}; "
                            f"cat {directory}/{argv[0]}$((($(wc -l <{calls}) - 1) % {len(answers)}))")

    return {"PATH": str(recordings.stand_ins(source, directory / "bin", in_turn))}


@pytest.mark.parametrize("totals, lists, jobs", [
    ([4, 5], ["0123"], 4), ([4], ["0123", "0124"], 4), ([4], ["0123", "01234"], 5), ([3], ["01234"], 5),
    ([4], ["0123"], None), ([40, 41], ["0123", "0124"], None)])
def test_a_list_may_lack_a_few_jobs_only_while_jobs_come_and_go(tmp_path, totals, lists, jobs):
    done = glueq("json", env=busy_cluster(tmp_path, totals, lists))
    if jobs is None:
        assert_fails(done, "hidden")
    else:
        assert json.loads(done.stdout)["cluster"]["TotalJobs"] == jobs
