"""Slurm's policy, on a recording of each kind. tests/live/slurm_sites.py made them, and wrote into
each probes.tsv how many jobs then started. Other figures follow from the site's scenario."""

import gzip
import json
import re

import pytest

from support import print_slurm, recordings, truth
from support.program import DATA, assert_fails, by_name, figures, glueq, write

SITES = DATA / "slurm-policy"


def ask(site, *args):
    return glueq("-c", site / "glueq.conf", "--replay", site, *args)


def document_of(site, *args):
    done = ask(site, *(args or ["json"]))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def views(document):
    return {(queue["name"], vo["name"]): vo for queue in document["queues"] for vo in queue["vos"]}


def assert_has(published, **expected):
    assert {name: published[name] for name in expected} == expected


def row_of(site, words):
    (row,) = [row for row in recordings.rows(site) if words in row["command"]]
    return row


def changed(tmp_path, name, words, old, new):
    """A copy of a site, with other text in the output of the command that has those words."""
    site = recordings.copy(SITES / name, tmp_path / name) if isinstance(name, str) else name
    path = site / row_of(site, words)["stdout"]
    unpack, pack = (gzip.decompress, gzip.compress) if path.suffix == ".gz" else (bytes, bytes)
    text, count = re.subn(old, new, unpack(path.read_bytes()).decode())
    assert count > 0
    path.write_bytes(pack(text.encode()))
    return site


def failing(tmp_path, name, words):
    site = recordings.copy(SITES / name, tmp_path / name)
    command = row_of(site, words)["command"]
    recordings.edit(site / "commands.tsv", f"{command}\t0\t", f"{command}\t1\t")
    return site


@pytest.mark.parametrize("site", sorted(SITES.iterdir()), ids=lambda site: site.name)
def test_free_slots_are_the_jobs_that_started(site):
    done = ask(site, "json")
    assert done.stderr == "" or site.name == "private"
    published = views(json.loads(done.stdout))
    for row in truth.read_table(site / "probes.tsv"):
        vo, started = published[row["queue"], row["vo"]], int(row["started"])
        wait = vo["EstimatedResponseTime"]
        assert (vo["FreeJobSlots"], wait is not None and wait < 60) == (started, started > 0), row


def test_memory_and_the_systems_part():
    document = document_of(SITES / "memory")
    queues = by_name(document["queues"])
    assert_has(queues["thin"], TotalMemory=20000, FreeMemory=12000, FreeCPUs=8, MaxMainMemory=12000)
    assert_has(queues["smt"], TotalCPUs=16, FreeCPUs=16 - 2 - 2, FreeMemory=40000 - 2 * 2000)
    assert_has(queues["small"], MaxMainMemory=1000)


def test_no_default_memory_takes_the_node(tmp_path):
    site = changed(tmp_path, "memory", "show config", r"DefMemPerCPU .*", "DefMemPerNode = UNLIMITED")
    queues = by_name(document_of(site)["queues"])
    assert [queues[name]["vos"][0]["FreeJobSlots"] for name in ("tight", "thin", "pernode")] == [0, 1, 4]


def test_a_refused_vo_has_no_response_time():
    published = views(document_of(SITES / "access"))
    for row in truth.read_table(SITES / "access/probes.tsv"):
        assert (published[row["queue"], row["vo"]]["WorstResponseTime"] is None) == (row["started"] == "0")


def test_before_23_02_an_account_does_not_cover_those_beneath_it(tmp_path):
    site = changed(tmp_path, "access", "show config", r"(SLURM_VERSION *=).*", r"\1 22.05.8")
    published = views(document_of(site))
    assert [published["parent", vo]["FreeJobSlots"] for vo in ("cms", "guest")] == [0, 4]


def test_jobs_at_a_limit_are_limited_and_belong_to_their_accounts_vo():
    published = views(document_of(SITES / "associations"))
    assert_has(published["grid", "ops"], LimitedJobs=7, RunningJobs=1, MaxRunningJobs=1)
    assert_has(published["grid", "lhcb"], LimitedJobs=0, RunningJobs=1, MaxRunningJobs=6)


def test_a_partitions_qos_lowers_its_maxima():
    queues = by_name(document_of(SITES / "qos")["queues"])
    assert_has(queues["brief"], MaxWallTime=4 * 3600, MaxSlotsPerJob=8)
    assert_has(queues["roomy"], MaxWallTime=86400, MaxSlotsPerJob=24, MaxRunningJobs=6)


def test_a_budget_that_is_not_safe_binds_only_when_it_is_spent(tmp_path):
    published = views(document_of(changed(tmp_path, "budgets", "show config", ",safe", "")))
    assert [published["grid", vo]["FreeJobSlots"] for vo in ("atlas", "cms", "alice")] == [14, 4, 0]


def test_billing_may_be_the_most_in_place_of_the_sum(tmp_path):
    site = changed(tmp_path, "budgets", "show config", r"(PriorityFlags *=).*", r"\1 MAX_TRES")
    assert views(document_of(site))["dear", "ops"]["FreeJobSlots"] == 10 // 2


def test_the_controllers_count_of_jobs_caps_the_slots(tmp_path):
    site = changed(tmp_path, "short", "show config", r"(MaxJobCount *=).*", r"\1 5")
    changed(tmp_path, site, "squeue", r"1001(.*)RUNNING(.*\n)", r"\g<0>1000\1COMPLETED\2")
    assert views(document_of(site))["grid", "atlas"]["FreeJobSlots"] == 5 - 2


@pytest.mark.parametrize("shift_s", [-3600, 40 * 86400])
def test_a_reservation_is_active_when_the_controller_says_so(tmp_path, shift_s):
    site = recordings.copy(SITES / "reservations", tmp_path / "site")
    recordings.set_time(site, recordings.time_of(site) + shift_s)
    assert by_name(document_of(site)["queues"])["pledge"]["FreeCPUs"] == 0


def test_nodes_have_their_platform_gpus_and_the_administrators_reason():
    assert re.search(r" 2 t4 .* fan 2 \[left\] +gpu2$", ask(SITES / "gpus", "nodes").stdout, re.M)
    document = document_of(SITES / "gpus")
    assert {kind["platform"] for kind in document["node_kinds"]} == {"x86_64"}


@pytest.mark.parametrize("nodes, slots", [(1, None), (0, 0), (2, 5)])
def test_a_limit_on_shared_nodes_leaves_the_slots_unknown_unless_all_are_allowed(tmp_path, nodes, slots):
    site = changed(tmp_path, "short", "assoc_mgr", r"(Account=atlas UserName= .*?node=)N", rf"\g<1>{nodes}")
    published = views(document_of(site))
    assert [published["grid", vo]["FreeJobSlots"] for vo in ("atlas", "cms")] == [slots, 2]


def test_a_maintenance_is_a_floor_under_the_wait():
    queues = by_name(document_of(SITES / "reservations")["queues"])
    assert 18 * 3600 - 600 < queues["long"]["EstimatedResponseTime"] <= queues["long"]["WorstResponseTime"]
    assert [queues[name]["FreeCPUs"] for name in ("cores", "pledge", "long")] == [5 + 6, 0, 4]


def test_gpus_licences_and_held_tasks_whatever_the_owners_wrote():
    document = document_of(SITES / "gpus")
    assert_has(document["cluster"], TotalGPUs=8 + 1, FreeGPUs=4, RunningGPUs=2 + 2 + 1, QueuedGPUs=3,
               RunningJobs=4, QueuedJobs=1 + 3, HeldJobs=7 + 2, LimitedJobs=3, UnrunnableJobs=0)
    names = {job["id"].partition("_")[2]: job["state"]
             for job in document_of(SITES / "gpus", "pending", "--json")["jobs"] if "_" in job["id"]}
    assert [name for name, state in names.items() if state == "held"] == list("3456789")
    for gpus, starts in ("1:a100", 2), ("1:t4", 2), ("2", 2):
        answer = document_of(SITES / "gpus", "estimate", "--gpus", gpus, "--walltime", "10m", "--json")
        assert {row["name"]: row["starts_now"] for row in answer["queues"]}["gpu"] == starts


def test_an_owners_text_may_be_cut_anywhere_by_the_pipe(tmp_path):
    path = recordings.stand_ins(SITES / "gpus", tmp_path / "bin", lambda argv, output: (
        "--states=all" in argv and f"dd bs=1 status=none <{output}"))
    assert_has(figures("--backend", "slurm", env={"PATH": str(path)})["cluster"], RunningJobs=4, HeldJobs=9)


@pytest.mark.parametrize("text", ["x\r\n9", "\n\n\n\n", "|\r|\r"])
def test_an_owners_text_keeps_its_width_whatever_its_line_ends(tmp_path, text):
    site = changed(tmp_path, "gpus", "--states=all", r"x\n9\|", text)
    assert_has(document_of(site)["cluster"], RunningJobs=4, HeldJobs=9)


@pytest.mark.parametrize("old, new, cause", [
    (r"(?s)(gres/gpu:x\n).*", r"\1", "cut in the middle of the row '1015|"),
    (r"gres/gpu:a100:3 ", "gres/gpu:a100:3", "lacks some of its fields"),
])
def test_a_row_without_its_whole_width_fails(tmp_path, old, new, cause):
    assert_fails(ask(changed(tmp_path, "gpus", "--states=all", old, new), "json"), "squeue", cause)


def test_columns_may_be_wider_than_was_asked(tmp_path):
    site = changed(tmp_path, "associations", "--states=all", r"(?<=\|) (?=\|)", "(null)")
    assert_has(views(document_of(site))["grid", "ops"], LimitedJobs=7, RunningJobs=1)


def test_sleeping_nodes_are_counted_even_where_they_are_hidden(tmp_path):
    def cloud(site):
        return by_name(document_of(site)["queues"])["cloud"]

    assert_has(cloud(SITES / "cloud"), TotalCPUs=8, FreeJobSlots=8)
    site = changed(tmp_path, "cloud", "show node", r"NodeName=c\d .*\n", "")
    changed(tmp_path, site, "show config", r"(SLURM_VERSION *=).*", r"\1 22.05.8")
    assert_has(cloud(site), TotalCPUs=8, FreeCPUs=8, FreeJobSlots=None)


def test_private_data_leaves_the_counts():
    done = ask(SITES / "private", "json")
    assert len(done.stderr.splitlines()) == 1
    grid = by_name(json.loads(done.stdout)["queues"])["grid"]
    assert_has(grid, RunningJobs=1, FreeCPUs=6, FreeJobSlots=None)
    report = ask(SITES / "private", "check").stdout
    assert "PrivateData=reservations" in report and "assoc_mgr" in report


@pytest.mark.parametrize("level, slots", [("None", None), ("Operator", 5)])
def test_an_operator_sees_private_reservations(tmp_path, level, slots):
    site = changed(tmp_path, "short", "show config", r"(PrivateData *=).*", r"\1 reservations")
    uid = re.search(r"glueq.uid=(\d+)", (site / "about.txt").read_text())[1]
    changed(tmp_path, site, "assoc_mgr", "User Records\n",
            f"User Records\nUserName=edguser({uid}) DefAccount=ce DefWckey= AdminLevel={level}\n")
    assert views(document_of(site))["grid", "atlas"]["FreeJobSlots"] == slots


@pytest.mark.parametrize("waiting, status, words", [(40, 0, "40 jobs"), (0, 1, "sdiag exited"), (0, 0, None)])
def test_sdiag_reveals_hidden_jobs_that_wait(tmp_path, waiting, status, words):
    site = changed(tmp_path, "cloud", "show config", r"(PrivateData *=).*", r"\1 jobs")
    write(site / "sdiag.txt", f"Jobs submitted: 7\nJobs pending:   {waiting}\nJobs running:   0\n")
    write(site / "commands.tsv", (site / "commands.tsv").read_text() + f"sdiag\t{status}\tsdiag.txt\t-\n")
    if words:
        assert_fails(ask(site, "json"), "PrivateData", words)
    else:
        assert document_of(site)["cluster"]["TotalJobs"] == 0


@pytest.mark.parametrize("words", ["show reservation", "assoc_mgr", "show assoc ", "show qos"])
def test_a_failed_command_for_policy_costs_only_the_slots(tmp_path, words):
    done = ask(failing(tmp_path, "short", words), "json")
    assert len(done.stderr.splitlines()) == 1 and "exited with status 1" in done.stderr
    document = json.loads(done.stdout)
    assert_has(document["queues"][0], RunningJobs=1, FreeCPUs=18, FreeMemory=37000, MaxWallTime=86400)
    for vo in ("atlas", "cms"):
        assert_has(views(document)["grid", vo], FreeJobSlots=None, EstimatedResponseTime=None)


@pytest.mark.parametrize("words", ["show partition", "show node"])
def test_sinfo_stands_in_for_scontrol(tmp_path, words):
    site = failing(tmp_path, "short", words)
    recordings.make(tmp_path / "sinfo", [(print_slurm.SINFO, "")])
    write(site / "0.txt", "grid|up|1-00:00:00|n/a|2/14/0/16|30000|9000|mixed|wn1\n"
                          "grid|up|1-00:00:00|n/a|0/4/0/4|16000|0|idle|wn2\n")
    row = (tmp_path / "sinfo/commands.tsv").read_text().splitlines()[1].replace("0.err", "-")
    write(site / "commands.tsv", f"{(site / 'commands.tsv').read_text()}{row}\n")
    assert_has(document_of(site)["queues"][0], RunningJobs=1, FreeCPUs=18, FreeJobSlots=None)


def test_rarely_changing_policy_is_asked_for_once(tmp_path):
    path = recordings.stand_ins(SITES / "short", tmp_path / "bin", lambda argv, output: (
        f"echo {' '.join(argv[:4])!r} >>{tmp_path}/log; cat {output}"))
    asked = []
    for _ in range(2):
        options = ("--backend", "slurm", "--state-dir", tmp_path / "state")
        assert figures(*options, env={"PATH": str(path)})["cluster"]["RunningJobs"] == 1
        asked.append(set((tmp_path / "log").read_text().splitlines()))
        (tmp_path / "log").unlink()
    assert asked[0] - asked[1] == {
        "scontrol show config", "sacctmgr --noheader --parsable2 show", "sacctmgr --parsable2 show qos"}
    assert "scontrol --oneliner show assoc_mgr" in asked[1]


def test_check_names_what_is_not_judged(tmp_path):
    site = changed(tmp_path, "short", "show config", r"(JobSubmitPlugins *=).*", r"\1 lua")
    report = ask(site, "check").stdout
    assert all(words in report for words in ("JobSubmitPlugins=lua", "GrpTRES of the account guests",
                                             "DenyAccounts", "associations and QOS", "reservations"))
    assert views(document_of(site))["grid", "atlas"]["FreeJobSlots"] == 5


def test_accounts_that_slurm_does_not_check_are_not_read(tmp_path):
    config = write(tmp_path / "conf", "[vo atlas]\naccounts = atlas\n")
    assert "AccountingStorageEnforce" in glueq("-c", config, "--replay", SITES / "memory", "json").stderr


def test_pending_has_the_best_partitions_priority_the_qos_part_and_shares_of_the_cluster():
    document = document_of(SITES / "priorities", "pending", "--json")
    assert [(job["id"], job["priority"], job["qos"]) for job in document["jobs"]] == [
        ("1003", 1000, 0), ("1005", 1000, 0), ("1002", 550, 50), ("1004", 500, 0)]
    # Beside root and alice, with one share each, lhc has two; in it atlas has three, and cms one.
    shares = {row["user"]: row["share"] for row in document["fair_shares"]}
    assert shares == pytest.approx({"atlas001": 0.5 * 0.75, "cms001": 0.5 * 0.25, "alice001": 0.25})
    assert " QOS " in ask(SITES / "priorities", "pending").stdout


def test_a_limit_that_only_a_waiting_job_tells_has_no_end_in_sight():
    published = views(document_of(SITES / "reasons"))
    assert [published["grid", vo]["EstimatedResponseTime"] for vo in ("atlas", "cms")] == [None, None]
    assert "holds back a like job at a limit (AssocGrpCpuLimit)" in ask(SITES / "reasons", "check").stdout


@pytest.mark.parametrize("old, new", [
    (r"PENDING\|1\|(.*cms001.*)cpu=1", r"PENDING|2|\1cpu=2"),
    *((r"(cms001.*)AssocGrpCpuLimit", rf"\1{reason}") for reason in [
        "AssocGrpCPUMinutesLimit", "AssocGrpWallLimit", "AssocGrpBilling", "JobArrayTaskLimit", "Licenses"]),
])
def test_a_job_that_may_wait_for_its_own_request_tells_of_no_limit(tmp_path, old, new):
    published = views(document_of(changed(tmp_path, "reasons", "squeue --all", old, new)))
    assert [published["grid", vo]["FreeJobSlots"] for vo in ("atlas", "cms")] == [0, 20 - 2]


@pytest.mark.parametrize("limit, reason, slots", [
    (8, "AssocGrpCpuLimit", 0), (11, "AssocGrpCpuLimit", 3), (8, "Licenses", 4), (8, "AssocGrpGRES", 4)])
def test_room_under_a_limit_goes_to_the_job_that_waits_at_it(tmp_path, limit, reason, slots):
    """4 CPUs are in use and a job of 4 waits, as just after the end of another."""
    site = changed(tmp_path, "reasons", "assoc_mgr", r"GrpTRES=cpu=7\(4\)", f"GrpTRES=cpu={limit}(4)")
    changed(tmp_path, site, "squeue --all", r"(ops001.*)AssocGrpCpuLimit", rf"\1{reason}")
    ops = views(document_of(site))["grid", "ops"]
    assert (ops["FreeJobSlots"], ops["EstimatedResponseTime"] < 60) == (slots, slots > 0)


def test_room_beyond_what_the_jobs_at_a_limit_take_is_free(tmp_path):
    site = changed(tmp_path, "reasons", "assoc_mgr", r"GrpTRES=cpu=20\(10\)", "GrpTRES=cpu=12(10)")
    atlas = views(document_of(site))["grid", "atlas"]
    assert atlas["FreeJobSlots"] == 1 and atlas["EstimatedResponseTime"] < 60


def test_jobs_at_an_unseen_limit_take_no_room_from_other_accounts(tmp_path):
    site = changed(tmp_path, "reasons", "assoc_mgr", r"GrpTRES=cpu=N\(24\)", "GrpTRES=cpu=36(24)")
    changed(tmp_path, site, "squeue --all", r"N/A(\|grid\|PENDING.*cms001)", r"1-50\1")
    assert views(document_of(site))["grid", "ops"]["FreeJobSlots"] == 3
