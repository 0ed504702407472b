"""VO views, and what a [queue] section changes."""

import pytest

from support import recordings, truth
from support.program import DATA, by_name, figures, glueq, write

BUSY = DATA / "slurm/busy"


def queues(tmp_path, settings, recording=BUSY):
    return by_name(figures("-c", write(tmp_path / "conf", settings), "--replay", recording)["queues"])


def counts(queue):
    return {vo["name"]: (vo["RunningJobs"], vo["WaitingJobs"]) for vo in queue["vos"]}


def test_vo_counts_are_those_submitted(tmp_path):
    published = queues(tmp_path, "[vo atlas]\n[vo cms]\ngroups = 61002\n[vo alice]\ngroups = ali*\n[vo ops]")
    true = {name: dict.fromkeys(["atlas", "cms", "alice", "ops"], (0, 0)) for name in published}
    for row in truth.read_table(BUSY / "groups.tsv"):
        true[row["queue"]][row["group"]] = (int(row["running_or_exiting"]), int(row["all_others"]))
    assert {name: counts(queue) for name, queue in published.items()} == true


def test_a_vo_adds_up_its_groups(tmp_path):
    assert counts(queues(tmp_path, "[vo lhc]\ngroups = atlas, cms")["long"]) == {"lhc": (4, 9)}


def test_a_recording_without_look_ups_asks_this_machine(tmp_path):
    copy = recordings.copy(BUSY, tmp_path / "copy")
    (copy / "accounts.tsv").unlink()
    recordings.edit(copy / "squeue.txt", "|61004|", "|0|")
    assert counts(queues(tmp_path, "[vo admin]\ngroups = root", copy)["ops"]) == {"admin": (1, 1)}


def test_a_recording_without_users_still_replays(tmp_path):
    done = glueq("-c", write(tmp_path / "conf", "[vo a]\nusers = atlas001"), "--replay", BUSY, "json")
    assert done.returncode == 0 and "no user names" in done.stderr


def test_a_hidden_queue_still_counts_in_the_cluster(tmp_path):
    document = figures("-c", write(tmp_path / "conf", "[queue ops]\nhidden = yes"), "--replay", BUSY)
    assert "ops" not in by_name(document["queues"])
    assert document["cluster"]["RunningJobs"] == 13


def test_a_queue_is_limited_to_its_vos(tmp_path):
    published = queues(tmp_path, "[queue long]\nvos = CMS\n[vo atlas]\n[vo cms]")
    assert counts(published["long"]) == {"cms": (2, 7)}
    assert counts(published["short"]).keys() == {"atlas", "cms"}


def test_a_downtime_closes_slots_and_response_times(tmp_path):
    short = queues(tmp_path, "[queue short]\nstatus = draining\n[vo atlas]")["short"]
    for view in (short, *short["vos"]):
        assert (view["Status"], view["FreeJobSlots"], view["EstimatedResponseTime"]) == ("Draining", 0, None)
    assert short["FreeCPUs"] == 9


def test_an_overridden_wait_reaches_the_vos_and_stays_ordered(tmp_path):
    short = queues(tmp_path, "[queue short]\nEstimatedResponseTime = 300d\nMaxCPUTime = 1h\n[vo a]")["short"]
    assert short["MaxCPUTime"] == 3600
    for view in (short, *short["vos"]):
        assert view["EstimatedResponseTime"] == view["WorstResponseTime"] == 300 * 86400


def test_the_total_follows_an_overridden_count(tmp_path):
    got = queues(tmp_path, "[queue long]\nWaitingJobs = 1000\n[queue short]\nWaitingJobs = 1\nTotalJobs = 2")
    assert got["long"]["TotalJobs"] == got["long"]["RunningJobs"] + 1000
    assert got["short"]["TotalJobs"] == 2


@pytest.mark.parametrize("names", ["long, short", "long short", '"long", "short"', "l*g, shor?", "[ls][oh]*"])
def test_a_section_covers_several_queues(tmp_path, names):
    usual = queues(tmp_path, "")
    published = queues(tmp_path, f"[queue {names}]\nPriority = 77")
    assert {name for name in published if published[name] != usual[name]} == {"long", "short"}
    assert published["long"]["Priority"] == published["short"]["Priority"] == 77


def test_the_narrowest_section_decides_each_key(tmp_path):
    published = queues(tmp_path, """
        [vo atlas]
        [vo cms]
        [queue *]
        hidden = yes
        vos = cms
        Priority = 1
        MaxTotalJobs = 1000
        [queue l*]
        MaxTotalJobs = 2000
        [queue long, short]
        hidden = no
        Priority = 2
        [queue long]
        Priority = 3
        vos = atlas""")
    assert {name: (queue["Priority"], queue["MaxTotalJobs"], list(counts(queue)))
            for name, queue in published.items()} == {
        "long": (3, 1000, ["atlas"]), "short": (2, 1000, ["cms"])}
