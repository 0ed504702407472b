"""Grid Engine's policy: on recordings of real cells, and on answers written here."""

import json
import re
import shlex

import pytest

from support import clusters, print_sge, recordings, schedulers, sge_sites
from support.print_sge import (COMPLEXES, LISTING, QUEUE_NAMES, RESERVATIONS, WITH_START_TIME, date, document,
                               fields, objects, queue_definition, resource)
from support.program import DATA, by_name, figures, glueq, write

SITES = DATA / "sge-policy"
NOW = 1800000000  # Friday, 15 January 2027, 08:00 UTC
HOUR = 3600
DAY = 24 * HOUR
VOS = "[vo atlas]\nusers = ann\n[vo cms]\nusers = bob\n"


@pytest.mark.parametrize("site", sge_sites.SITES, ids=lambda site: site.name)
def test_recorded_cells(site):
    done = glueq("--config", site / "glueq.conf", "--replay", site, "json")
    assert (done.returncode, done.stderr) == (0, "")
    expected = sge_sites.expected(site)
    assert sge_sites.published(json.loads(done.stdout), expected) == expected


def test_nodes_have_their_platform_memory_and_gpus():
    kinds = figures("--replay", SITES / "resources")["node_kinds"]
    assert {kind["platform"] for kind in kinds} == {"x86_64"}
    assert [(kind["memory"], kind["gpus"]) for kind in kinds if kind["gpus"]] == [
        (20000, [{"type": "a100", "total": 2}])]


def with_failure(site, start, tmp_path):
    """The run in which the one command that starts so fails."""
    recording = recordings.copy(SITES / site, tmp_path / site)
    write(recording / "broken.err", "out of order\n")
    table, count = re.subn(rf"^({re.escape(start)}(?: [^\t]*)?)\t.*", r"\1\t70\t-\tbroken.err",
                           (recording / "commands.tsv").read_text(), flags=re.MULTILINE)
    assert count == 1
    write(recording / "commands.tsv", table)
    return glueq("--config", recording / "glueq.conf", "--replay", recording, "json")


@pytest.mark.parametrize("site, command, unknown", [
    *(("ahead", command, "long ops short") for command in (
        "qconf -sconf", "qconf -ssconf", "qconf -srqs", "qconf -secl", "qconf -se", "qconf -shgrpl",
        "qconf -shgrp", "qconf -suserl", "qconf -suser", "qconf -sprj", "qrstat -xml -u", "qrstat -xml -ar",
        "qstat -xml -j 5")),
    ("ahead", "qconf -sul", "long"), ("ahead", "qconf -su", "long"), ("ahead", "qconf -scal", "ops"),
    ("ahead", "qconf -sp", ""), ("queues", "'the file sge_request'", "long ops short"),
])
def test_a_failing_command_makes_unknown_only_what_needs_it(tmp_path, site, command, unknown):
    done = with_failure(site, command, tmp_path)
    assert done.returncode == 0
    assert done.stderr.count("\n") == 1 and "out of order" in done.stderr
    queues = by_name(json.loads(done.stdout)["queues"])
    assert [name for name, queue in queues.items() if queue["FreeJobSlots"] is None] == unknown.split()
    running = {"ahead": (3, 0), "queues": (4, 4)}[site]
    assert (queues["long"]["RunningJobs"], queues["ops"]["RunningJobs"]) == running


@pytest.mark.parametrize("command", ["qconf -sc", "qconf -sprjl", "qconf -sq"])
def test_a_failure_before_the_listing_leaves_the_counts(cell, command):
    argv = [*command.split(), *["*"] * command.endswith("-sq")]
    done = cell([instance(used=1, jobs=[job(1, "r")])], more=[(argv, (70, "", "out of order\n"))], raw=True)
    assert done.returncode == 0 and done.stderr.count("\n") == 1
    queue = json.loads(done.stdout)["queues"][0]
    assert (queue["RunningJobs"], queue["FreeCPUs"], queue["FreeJobSlots"]) == (1, 7, None)


def test_policy_is_asked_for_once_in_a_while_and_use_each_time(tmp_path):
    log = tmp_path / "log"
    path = recordings.stand_ins(SITES / "limits", tmp_path / "bin")
    for script in ("qconf", "qstat", "qrstat"):
        recordings.edit(path / script, 'case "$*"', f'echo {script} "$1" >>{log}\ncase "$*"')
    (tmp_path / "state").mkdir()
    for _ in range(2):
        write(log, "")
        queues = by_name(figures("--state-dir", tmp_path / "state", env={"PATH": str(path)})["queues"])
        assert queues["short"]["FreeJobSlots"] == 4
    assert sorted(log.read_text().splitlines()) == [
        "qconf -secl", "qconf -sql", "qrstat -xml", "qstat -xml", "qstat -xml"]


def test_commands_do_not_grow_with_the_cell(tmp_path):
    def count(name, **sizes):
        cluster = clusters.random_cluster(1, print_sge.FEATURES, queues=3, **sizes)
        source = schedulers.record("sge", cluster, tmp_path / name)
        assert glueq("--replay", source, "record", tmp_path / f"{name}.asked").returncode == 0
        return [shlex.join(row["argv"][:2]) for row in recordings.rows(tmp_path / f"{name}.asked")]

    small = count("small", jobs=50, nodes=3)
    assert "qconf -se" in small and count("large", jobs=3000, nodes=300, groups=30) == small


# Answers written here.

def job(number, state="qw", slots=1, user="ann", pe=None, asks=(), **more):
    requests = "".join(f'<hard_request name="{name}">{value}</hard_request>'
                       for name, value in dict(asks).items())
    environment = f'<requested_pe name="{pe}">{slots}</requested_pe>' if pe else ""
    text = fields(JB_job_number=number, JB_owner=user, state=state, slots=slots, **more)
    return f"<job_list>{text}{environment}{requests}</job_list>"


def instance(name="a@n1", used=0, jobs=(), shows=(), h_rt="infinity", s_rt="infinity", **more):
    return "".join([
        "<Queue-List>", fields(name=name, slots_used=used, slots_total=8, **more),
        resource("num_proc", "hl", 8),
        resource("h_rt", "qf", h_rt), resource("s_rt", "qf", s_rt), *(resource(*one) for one in shows),
        *jobs, "</Queue-List>"])


@pytest.fixture
def cell(tmp_path):
    """Gives the queues' figures by name, with the cluster's as "" and each VO's as QUEUE/VO."""
    def run(instances, waiting=(), more=(), queues=None, hosts=None, complexes="", watched="",
            conf=VOS, raw=False):
        places = [text.split("<name>")[1].split("<")[0].split("@") for text in instances]
        names = sorted({queue for queue, _ in places})
        recording = recordings.make(tmp_path / "cell", [
            *more,
            (["qconf", "-sc"], COMPLEXES + complexes),
            *print_sge.policy([queue_definition(name, **(queues or {}).get(name, {})) for name in names],
                              {host: "slots=8" for _, host in places} | (hosts or {})),
            ([word + watched * word.startswith("slots,") for word in LISTING], document(instances, waiting)),
            (QUEUE_NAMES, "".join(f"{name}\n" for name in names)),
            (WITH_START_TIME, document([], [])),
        ], now=NOW)
        write(recording / "accounts.tsv", "user\tann\tatlas\nuser\tbob\tcms\nuser\teve\tlhcb\n")
        done = glueq("--config", write(tmp_path / "glueq.conf", conf), "--replay", recording, "json")
        if raw:
            return done
        assert (done.returncode, done.stderr) == (0, "")
        published = json.loads(done.stdout)
        return {"": published["cluster"]} | by_name(published["queues"]) | {
            f"{queue['name']}/{vo['name']}": vo for queue in published["queues"] for vo in queue["vos"]}
    return run


def slots(published, *places):
    return tuple(published[place]["FreeJobSlots"] for place in places)


def scheduler(**settings):
    usual = {"maxujobs": 0, "max_reservation": 10, "default_duration": "INFINITY"}
    return ["qconf", "-ssconf"], objects(usual | settings)


def quota(*rules):
    lines = "".join(f" limit {rule}\n" for rule in rules)
    return ["qconf", "-srqs"], f"{{\n name q\n enabled TRUE\n{lines}}}\n"


@pytest.mark.parametrize("year, week, free_s", [
    ("NONE", "mon-fri=10-12", 2 * HOUR),
    ("NONE", "Saturday-sunday", 16 * HOUR),
    ("NONE", "20:30-6=suspended", 12.5 * HOUR),
    ("NONE", "fri-mon=9-17 fri=9-11:00:30=on", 3 * HOUR + 30),
    ("17.1.2027=off", "NONE", 40 * HOUR),
    ("1.1.2020,20.Jan.2027-22.1.2027=6-7", "NONE", 5 * DAY - 2 * HOUR),
    ("15.1.2027=on", "9-10", 25 * HOUR),
    ("1.3.2028", "NONE", 411 * DAY - 8 * HOUR),
])
def test_a_job_must_end_a_minute_before_its_calendar_closes(cell, year, week, free_s):
    calendar = objects({"calendar_name": "c", "year": year, "week": week})
    published = cell(
        [instance()], queues={"a": {"calendar": "c"}},
        more=[scheduler(), (["qconf", "-scal", "c"], calendar)],
        conf=f"[vo atlas]\njob_walltime = {free_s - 60:.0f}\n[vo cms]\njob_walltime = {free_s - 59:.0f}\n")
    assert slots(published, "a/atlas", "a/cms") == (8, 0)


def test_a_calendar_of_one_instance_in_the_local_zone(cell):
    calendar = objects({"calendar_name": "c", "year": "NONE", "week": "11-12"})
    published = cell(
        [instance(), instance("a@n2")], queues={"a": {"calendar": "NONE,[n2=c]"}},
        more=[scheduler(), (["qconf", "-scal", "c"], calendar), (["the time zone"], "7200\n")],
        conf="[vo atlas]\njob_walltime = 50m\n[vo cms]\njob_walltime = 70m\n")
    assert slots(published, "a/atlas", "a/cms") == (16, 8)


def test_without_a_schedule_no_calendar_is_foreseen(cell):
    assert slots(cell([instance()], queues={"a": {"calendar": "c"}}), "a") == (8,)


def reservation(number, *lines):
    """Its own lines are indented."""
    own = [f"<id>{number}</id>", f"<start_time>{date(NOW + HOUR)}</start_time>",
           f"<end_time>{date(NOW + 2 * HOUR)}</end_time>", *lines]
    return "   <ar_summary>\n" + "".join(f"      {line}\n" for line in own) + "   </ar_summary>\n"


def granted(place, count):
    return ["<granted_slots_list>", f'<granted_slots  queue_instance="{place}" slots="{count}"/>',
            "</granted_slots_list>"]


def reserved(details):
    """qrstat's answers. `details` has the lines of each reservation by its id."""
    def answer(ids, lines_of):
        return "".join(["<qrstat>\n", *(reservation(each, *lines_of(each)) for each in ids), "</qrstat>\n"])

    lists = {tuple(details), *((number,) for number in details)}
    return [(RESERVATIONS, answer(details, lambda _: [])),
            *((["qrstat", "-xml", "-ar", ",".join(ids)], answer(ids, details.get)) for ids in lists)]


def mail(*lines):
    return ["<mail_list>", '<mail  user="x', *lines, '"/>', "</mail_list>"]


@pytest.mark.parametrize("lines", [
    pytest.param(granted("a@n1", 3), id="8.1"),
    pytest.param(["<exec_queue_list>", "<exec_queue><queue_instance>a@n1</queue_instance><slots>3</slots>"
                  "</exec_queue>", "</exec_queue_list>"], id="9.1"),
    pytest.param(["<name><id>&\"</name>",
                  '<resource name="arch" type="*|\n<id>5</id>\n\t<mail_list>\n</qrstat>\n"/>',
                  *granted("a@n1", 3)], id="a request that looks like an id"),
    pytest.param([*granted("a@n1", 3), *mail(*granted("a@n2", 8))], id="an address that looks like slots"),
    *(pytest.param([*granted("a@n1", 3), *mail("</mail_list>", f"<id>{number}</id>", *granted("a@n1", 5))],
                   id=f"an address that looks like the reservation {number}") for number in (3, 4, 5, 9)),
])
def test_advance_reservations(cell, lines):
    published = cell([instance(), instance("a@n2")],
                     more=reserved({"3": granted("a@n2", 1), "4": lines, "5": granted("a@n2", 2)}))
    assert slots(published, "a") == (16 - 1 - 3 - 2,)


def test_a_queue_that_is_all_reserved_waits_for_the_end(cell):
    published = cell([instance()], more=reserved({"4": granted("a@n1", 8)}))
    assert slots(published, "a") == (0,)
    assert published["a"]["EstimatedResponseTime"] >= 2 * HOUR - 60


@pytest.mark.parametrize("inside, free", [((1, 1), 4), ((0, 1), 2), ((0, 0), 1), (None, None)])
def test_jobs_beside_a_reservation_that_has_begun(cell, inside, free):
    """It has four of the eight slots. The jobs hold two and one."""
    details = "".join(f"<element>{fields(JB_job_number=number, JB_ar=id)}</element>"
                      for number, id in enumerate(inside or (), 1))
    answer = f"<detailed_job_info><djob_info>{details}</djob_info></detailed_job_info>"
    done = cell([instance("a@n1", 3, [job(1, "r", 2), job(2, "r")], slots_resv=4)], raw=True,
                more=[(["qstat", "-xml", "-j", "1,2"], answer if inside else (70, "", "out of order\n"))])
    assert json.loads(done.stdout)["queues"][0]["FreeJobSlots"] == free
    assert ("out of order" in done.stderr) == (free is None)


def test_a_reservation_that_has_begun_keeps_its_memory(cell):
    answers = reserved({"4": ['<resource name="h_vmem" type="5G"/>', *granted("a@n1", 2)]})
    published = cell([instance(slots_resv=2)], hosts={"n1": "slots=8,h_vmem=16G"}, watched=",h_vmem",
                     complexes="h_vmem h_vmem MEMORY <= YES YES 2G 0\n",
                     more=[(argv, text.replace(date(NOW + HOUR), date(NOW))) for argv, text in answers])
    assert slots(published, "a") == (3,)


@pytest.mark.parametrize("thresholds, free", [
    ("np_load_avg=1.75", 8), ("tok=5", 3), ("np_load_avg=9,t=6", 2), ("slots=2", 6), ("NONE,[n2=tok=5]", 8)])
def test_a_load_threshold_on_a_consumable(cell, thresholds, free):
    published = cell([instance()], queues={"a": {"load_thresholds": thresholds}}, hosts={"n1": "tok=8"},
                     complexes="tok t INT <= YES YES 1 0\n", watched=",tok")
    assert slots(published, "a") == (free,)


@pytest.mark.parametrize("kind, settings, rule, free", [
    ("ACL DEPT", {"user_lists": "phys"}, "to slots=9", 8), ("DEPT", {"user_lists": "phys"}, "to slots=9", 0),
    ("DEPT", {"xuser_lists": "phys"}, "to slots=9", 0),
    ("ACL DEPT", {}, "users @phys to slots=3", 3), ("DEPT", {}, "users @phys to slots=3", 8),
])
def test_a_department_that_is_no_access_list(cell, kind, settings, rule, free):
    published = cell([instance()], queues={"a": settings}, more=[
        quota(rule), (["qconf", "-sul"], "phys\n"),
        (["qconf", "-su", "phys"], objects({"name": "phys", "type": kind, "entries": "@atlas"}))])
    assert slots(published, "a/atlas") == (free,)


@pytest.mark.parametrize("reserve, settings, free", [
    ("true", {}, 0), ("false", {}, 13), ("true", {"max_reservation": 1}, 6),
    ("true", {"max_reservation": 0}, 13),
    ("true", {"default_duration": "0:58:00"}, 13), ("true", {"default_duration": "1:30:00"}, 6),
    ("true", {"maxujobs": 2}, 2),
])
def test_waiting_jobs_reserve_the_hosts_that_are_free_first(cell, reserve, settings, free):
    def running(number, count, hours):
        return job(number, "r", count, asks={"h_rt": hours * HOUR}, JAT_start_time=date(NOW))

    details = f"<djob_info><element>{fields(JB_job_number=3, JB_reserve=reserve)}</element></djob_info>"
    published = cell(
        [instance("a@n1", 2, [running(1, 2, 2)]), instance("a@n2", 1, [running(2, 1, 1)])],
        [job(3, slots=8, pe="smp", asks={"h_rt": DAY}, tasks="1-3:1")],
        [scheduler(**settings),
         (["qstat", "-xml", "-j", "3"], f"<detailed_job_info>{details}</detailed_job_info>")])
    assert slots(published, "a/cms") == (free,)


def test_an_exclusive_job_reserves_a_whole_host(cell):
    running = job(1, "r", asks={"h_rt": HOUR}, JAT_start_time=date(NOW))
    details = f"<djob_info><element>{fields(JB_job_number=2, JB_reserve='true')}</element></djob_info>"
    published = cell(
        [instance("a@n1", 1, [running]), instance("a@n2")], [job(2, asks={"exclusive": "TRUE"})],
        [scheduler(), (["qstat", "-xml", "-j", "2"], f"<detailed_job_info>{details}</detailed_job_info>")],
        hosts={"n1": "slots=8,exclusive=true"}, complexes="exclusive excl BOOL EXCL YES YES 0 1000\n")
    assert slots(published, "a") == (8,)


@pytest.mark.parametrize("wanted, limited, unrunnable", [(2, 0, 0), (3, 1, 0), (9, 0, 1)])
def test_a_parallel_environments_slots_hold_jobs_back(cell, wanted, limited, unrunnable):
    running = job(1, "r", 4).replace("</job_list>", '<granted_pe name="smp">4</granted_pe></job_list>')
    environment = objects({"pe_name": "smp", "slots": 6, "allocation_rule": "$pe_slots"})
    queue = cell([instance("a@n1", 4, [running])], [job(2, slots=wanted, pe="s*")],
                 [(["qconf", "-sp", "smp"], environment)])["a"]
    assert (queue["LimitedJobs"], queue["UnrunnableJobs"]) == (limited, unrunnable)
    assert queue["MaxSlotsPerJob"] == 6


@pytest.mark.parametrize("rules, of_atlas, of_cms, of_cluster", [
    (["to slots=5"], 2, 2, 2),
    (["users {*} to slots=5"], 2, 5, None),
    (["users ann to slots=4", "users * to slots=6"], 1, 6, None),
    (["users !ann to slots=0"], 13, 0, 13),
    (["queues {*} to slots=4"], 1, 1, 5),
    (["queues !a to slots=0"], 13, 13, 13),
    (["hosts {*} to slots=$num_proc-2"], 9, 9, 9),
    (["hosts n1 to slots=4"], 9, 9, None),
    (["hosts !n1 to slots=1", "users {*} hosts {*} to slots=4"], 2, 5, None),
    (["projects * to slots=0"], 13, 13, 13),
    (["projects !* pes !* to slots=4"], 1, 1, None),
    (["users {*} to h_vmem=7G"], 4, 7, None),
    (["users ann to h_rt=60"], 13, 13, 13),
], ids=str)
def test_quotas(cell, rules, of_atlas, of_cms, of_cluster):
    published = cell(
        [instance("a@n1", 3, [job(1, "r", 3)]), instance("a@n2"), instance("b@n1"), instance("b@n2")],
        more=[quota(*rules)], hosts=dict.fromkeys(("n1", "n2"), "slots=8,num_proc=8"),
        complexes="h_vmem h_vmem MEMORY <= YES YES 1G 0\n", watched=",h_vmem")
    assert slots(published, "a/atlas", "a/cms") == (of_atlas, of_cms)
    assert of_cluster is None or slots(published, "") == (of_cluster,)


def test_a_quota_in_an_unknown_form_is_named(cell):
    done = cell([instance()], more=[quota("jclasses x to slots=1")], raw=True)
    assert "quota q/1" in done.stderr and json.loads(done.stdout)["cluster"]["FreeJobSlots"] is None


@pytest.mark.parametrize("settings, of_atlas, of_cms", [
    ({"user_lists": "atlas"}, 8, 0), ({"xuser_lists": "atlas"}, 0, 8), ({"user_lists": "empty"}, 0, 0),
    ({"xuser_lists": "empty"}, 8, 8), ({"enforce_project": "true"}, 0, 0),
])
def test_access_to_the_cell(cell, settings, of_atlas, of_cms):
    published = cell([instance()], more=[
        (["qconf", "-sconf"], objects({**settings, "max_jobs": 0})), (["qconf", "-sul"], "atlas\nempty\n"),
        (["qconf", "-su", "atlas,empty"],
         objects({"name": "atlas", "entries": "eve, \\\n    @atlas"}, {"name": "empty", "entries": "NONE"}))])
    assert slots(published, "a/atlas", "a/cms") == (of_atlas, of_cms)


@pytest.mark.parametrize("asks, reached", [
    ({"h_rt": 2 * HOUR}, "a b"), ({"h_rt": 2 * HOUR + 1}, "b"), ({"s_rt": 2 * HOUR}, "b"),
    ({"disk": "ssd|nvme"}, "a"), ({"disk": "tape"}, "a b"), ({"speed": 3}, "b"), ({"speed": 2}, "a b"),
    ({"h_vmem": "5G"}, "b"), ({"hostname": "N2"}, "b"), ({"qname": "a"}, "a"), ({"fpga": 9}, "b"),
], ids=str)
def test_a_waiting_job_counts_where_it_could_run(cell, asks, reached):
    published = cell(
        [instance("a@n1", h_rt="2:00:00", s_rt="1:55:00"), instance("b@n2")], [job(1, asks=asks)],
        queues={"a": {"h_vmem": "4G"}}, hosts={"n1": "disk=ssd,speed=2", "n2": "speed=3,fpga=1"},
        complexes="disk d STRING == YES NO NONE 0\nspeed sp INT <= YES NO 0 0\nfpga f INT <= YES YES 0 0\n"
                  "h_vmem h_vmem MEMORY <= YES NO 0 0\nhostname h HOST == YES NO NONE 0\n"
                  "qname q STRING == YES NO NONE 0\n")
    assert [name for name in "ab" if published[name]["QueuedJobs"]] == reached.split()
    assert published[""]["UnrunnableJobs"] == (asks in ({"disk": "tape"}, {"fpga": 9}))


def test_a_forced_time_must_be_named(cell):
    forced = COMPLEXES.replace("TIME <= YES", "TIME <= FORCED")
    published = cell([instance()], more=[(["qconf", "-sc"], forced)],
                     conf="[vo atlas]\njob_walltime = 1h\n[vo cms]\n")
    assert slots(published, "a/atlas", "a/cms") == (8, 0)


def test_gpus_of_resource_maps_and_of_several_types(cell):
    published = cell(
        [instance("a@n1", 2, [job(1, "r", 2, asks={"gpu_a100": 1})]), instance("a@n2")],
        hosts={"n1": "gpu_a100=4(g0 g1 g2 g3),slots=8", "n2": "gpu_t4=1(0)"}, watched=",gpu_a100,gpu_t4",
        complexes="gpu_a100 a RSMAP <= YES HOST 0 0\ngpu_t4 t RSMAP <= YES YES 0 0\n")
    assert [published[""][name] for name in ("TotalGPUs", "FreeGPUs", "RunningGPUs")] == [5, 4, 1]


@pytest.mark.parametrize("shown, free", [
    (("hc", "16.000G"), 8), (("hc", "7.000G"), 3), (("hl", "4.500G"), 2)])
def test_the_listing_corrects_what_the_configuration_says(cell, shown, free):
    published = cell([instance(shows=[("mem_free", *shown)])], hosts={"n1": "mem_free=16G"},
                     complexes="mem_free mf MEMORY <= YES YES 2G 0\n", watched=",mem_free")
    assert slots(published, "a") == (free,)


def test_a_stopped_scheduler_without_other_clients(cell):
    published = cell([instance()], more=[(print_sge.EVENT_CLIENTS, (0, "", "no event clients registered\n"))])
    assert (published["a"]["Status"], published["a"]["FreeJobSlots"]) == ("Queueing", 0)


def test_open_cluster_scheduler_9(cell):
    published = cell([instance()], [job(1, JAT_submission_time=f"{date(NOW - DAY)}.375700"),
                                    job(2, "f", tasks="1-95:1", JAT_start_time=f"{date(NOW - DAY)}.000001")])
    assert [published["a"][name] for name in ("TotalJobs", "LongestWait")] == [1, DAY]
    assert published[""]["ArrayParents"] == 0
