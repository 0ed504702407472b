"""Input that would take quadratic time, a deep stack or much memory. Past each limit of
docs/dev/fuzzing.md the run fails, or the figures that rest on the input are unknown, and says why."""

import gzip
import json
import re

import pytest

from support import recordings
from support.condor_pool import Pool
from support.pbs_server import Server, job
from support.program import DATA, assert_fails, glueq, write


def changed(tmp_path, name, changes):
    """The options for a recording in which a function has changed the answer of each command."""
    site = recordings.copy(DATA / name, tmp_path / "site")
    for words, change in changes.items():
        path = site / next(row["stdout"] for row in recordings.rows(site) if words in " ".join(row["argv"]))
        codec = gzip.open if path.suffix == ".gz" else open
        with codec(path, "rt") as file:
            text = file.read()
        with codec(path, "wt") as file:
            file.write(change(text))
    return "-c", next(site.glob("glueq.conf"), DATA / "demo.conf"), "--replay", site


def free_slots(options):
    done = glueq(*options, "json")
    assert done.returncode == 0, done.stderr
    return [vo["FreeJobSlots"] for queue in json.loads(done.stdout)["queues"] for vo in queue["vos"]]


def assert_unknown(options, words):
    assert None in free_slots(options) and words in glueq(*options, "check").stdout


def accounts(parents):
    return "".join(f"ClusterName=example Account=a{number} UserName= ParentAccount=a{parent}(1)\n"
                   for number, parent in parents)


@pytest.mark.parametrize("parents", [
    [(number + 1, number) for number in range(3000)],
    [(number + 1, number) for number in reversed(range(32))],
    [((number + 1) % 100, number) for number in range(100)],
], ids=["chain", "children first", "cycle"])
def test_slurm_accounts_that_nest_too_deep(tmp_path, parents):
    more = accounts(parents)
    options = changed(tmp_path, "slurm-policy/associations", {"assoc_mgr": lambda text: text + more})
    assert_unknown(options, "accounts nest deeper than the limit of 32")


def test_slurm_accounts_within_the_limit_or_in_a_short_cycle_change_nothing(tmp_path):
    more = accounts([*((number + 1, number) for number in range(31)), (50, 51), (51, 50)])
    options = changed(tmp_path, "slurm-policy/associations", {"assoc_mgr": lambda text: text + more})
    assert free_slots(options) == free_slots((*options[:3], DATA / "slurm-policy/associations"))


def test_a_long_list_of_slurms_tres(tmp_path):
    line = "ClusterName=example Account=z GrpTRESMins=" + ",".join(f"g{n}=1(0)" for n in range(1001)) + "\n"
    options = changed(tmp_path, "slurm-policy/associations", {"assoc_mgr": lambda text: text + line})
    assert_unknown(options, "limit of 1000 TRES")


def reservations(nodes, count):
    return "".join(f"ReservationName=r{number} StartTime=2020-01-01T00:00:00 Nodes={nodes} TRES=cpu=0 "
                   f"EndTime={2100 + number}-01-01T00:00:00\n" for number in range(count))


def test_a_huge_range_of_nodes(tmp_path):
    huge = reservations("n[1-9999999999]", 1)
    options = changed(tmp_path, "slurm-policy/short", {"reservation": lambda _: huge})
    assert_fails(glueq(*options, "json"), "limit of 1000000 nodes")


@pytest.mark.parametrize("count, known", [(256, True), (257, False), (5000, False)])
def test_many_reservations_on_one_node(tmp_path, count, known):
    options = changed(tmp_path, "slurm-policy/cloud", {"reservation": lambda _: reservations("wn1", count)})
    assert (None not in free_slots(options)) == known
    assert glueq(*options, "pending").returncode == 0


def routes(count, last):
    names = [*(f"r{number}" for number in range(count)), last]
    return {"q": {}, **{name: {"queue_type": "Route", "route_destinations": to}
                        for name, to in zip(names, names[1:])}}


def test_pbs_routes_in_a_chain_or_a_cycle(tmp_path):
    server = Server(tmp_path)
    assert server.openpbs(queues=routes(1000, "q"))["r0"]["FreeJobSlots"] == 8
    assert server.openpbs(queues=routes(1000, "r0"))["r0"]["FreeJobSlots"] == 0
    server.openpbs(queues=routes(1001, "q"))
    assert_fails(server.done, "limit of 1000 routing queues")


def test_a_pbs_queue_with_too_many_resources(tmp_path):
    server = Server(tmp_path)
    server.openpbs(queues={"q": {f"resources_max.r{number}": 1 for number in range(2001)}})
    assert_fails(server.done, "'q'", "limit of 2000 settings")


def test_a_long_pbs_list_that_admits_and_denies(tmp_path):
    server = Server(tmp_path)
    groups = ",".join("+-"[number % 2] + f"g{number}" for number in range(5000))
    figures = server.openpbs(queues={"q": {"acl_group_enable": True, "acl_groups": groups}}, config="[vo g0]")
    assert figures["q"]["vos"][0]["FreeJobSlots"] is None
    assert "acl_groups: more than the limit" in glueq(*server.options, "check").stdout


@pytest.mark.parametrize("formula", ["+".join(["ncpus"] * 700), "(" * 2000 + "1" + ")" * 2000],
                         ids=["long", "deep"])
def test_a_long_or_deep_pbs_formula_is_not_judged(tmp_path, formula):
    server = Server(tmp_path)
    server.openpbs({"1.ce": job()}, server={"job_sort_formula": formula})
    assert re.search(r"figures ignore.*job_sort_formula", glueq(*server.options, "check").stdout)


def test_an_lsf_group_that_is_named_again_counts_once(tmp_path):
    members = " ".join(f"u{number}" for number in range(20000))
    options = changed(tmp_path, "lsf-policy/queue-users", {
        "bugroup": lambda text: f"{text}big {members}\n",
        "bqueues -l": lambda text: re.sub(r"(USERS: (?!.*all).*)", r"\1" + " big/" * 20000, text)})
    with open(options[3] / "accounts.tsv", "a") as accounts:
        accounts.writelines(f"user\t{member}\tguests\n" for member in members.split())
    assert free_slots(options) == free_slots((*options[:3], DATA / "lsf-policy/queue-users"))


def test_too_many_of_lsfs_run_windows(tmp_path):
    options = changed(tmp_path, "lsf-policy/window-closing", {
        "bqueues -l": lambda text: re.sub(r"(RUN_WINDOWS?:.*)", r"\1" + " 0:1-0:0" * 100, text)})
    assert_unknown(options, "RUN_WINDOW")


def test_grid_engines_host_groups_in_a_long_cycle(tmp_path):
    cycle = "".join(f"group_name @g{number}\nhostlist @g{(number + 1) % 1100}\n" for number in range(1100))
    options = changed(tmp_path, "sge-policy/ahead", {"-shgrp @": lambda text: text + cycle})
    assert_fails(glueq(*options, "json"), "host groups", "limit of 1000000")


def test_a_calendar_with_too_many_changes(tmp_path):
    week = " ".join(f"mon-sun={hour}:{minute}-{hour}:{minute}:30=on"
                    for hour in range(24) for minute in range(60))
    calendar = f"calendar_name daily\nyear 1.1.2200=on\nweek {week}\n"
    assert_unknown(changed(tmp_path, "sge-policy/ahead", {"-scal": lambda _: calendar}), "too many changes")


def test_a_quota_set_with_too_many_rules(tmp_path):
    rules = "".join(f" limit users u{number} to slots=1\n" for number in range(1001))
    more = f"{{\n name big\n enabled TRUE\n{rules}}}\n"
    options = changed(tmp_path, "sge-policy/quotas", {"-srqs": lambda text: text + more})
    assert_unknown(options, "limit of 1000 rules")


@pytest.mark.parametrize("start", [
    "(" * 5000 + "true" + ")" * 5000,
    "[ Start = A0; " + "".join(f"A{n} = A{n + 1} && A{n + 1}; " for n in range(40)) + "A40 = true ]",
], ids=["deep", "doubling"])
def test_a_start_that_is_too_much_work(tmp_path, start):
    pool = Pool(tmp_path)
    pool.slot("n1", 8, start=start)
    assert pool.of_vos() == {"atlas": None, "cms": None}


def test_too_many_of_htcondors_groups(tmp_path):
    pool = Pool(tmp_path)
    pool.slot("n1", 8)
    for number in range(5000):
        pool.group(f"g{number}", 5)
    assert "limit of 5000 accounting groups" in pool.glueq("", "json").stderr


def test_too_many_meters(tmp_path):
    log = "".join(f'{{"version":1,"type":"summary","elapsed_seconds":1,"meter_pid":{number}}}\n'
                  for number in range(10001))
    assert_fails(glueq("report", "--job", write(tmp_path / "log", log)), "limit of 10000 meters")
