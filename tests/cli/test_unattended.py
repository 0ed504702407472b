"""Hosts whose file servers and account directories hang, whose disks fill and whose runs overlap."""

import json
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import truth
from support.faults import WAITING, Site, full_disk
from support.history import column, filtered, select
from support.program import DATA, assert_fails, by_name, glueq, write

FILES = ("ldif", "xml", "json", "statuscmd", "prometheus", "report")
VOS = "[vo atlas]\ngroups = g61001\n"
HOUR = 3600
LOOK_UPS = 4 + 4 * 2  # four groups; of four users, the primary group and the others


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def side_by_side(tmp_path, checks):
    """Each check waits seconds for a deadline, so they wait together, each on a site of its own."""
    sites = [Site(tmp_path / str(number)) for number in range(len(checks))]
    with ThreadPoolExecutor(len(checks)) as pool:
        for future in [pool.submit(check, site) for check, site in zip(checks, sites)]:
            future.result()


def hung_destination(site):
    site.configure(f"ldif = {site.path}/stuck/a\nxml = {site.path}/stuck/b", ["json"])
    (site.path / "stuck").mkdir()
    done = site.glueq("--timeout", 7, "snapshot", FAULT_HANG="stuck")
    assert done.returncode == 1 and site.more_jobs_in("json") == 0
    failures = [f"write {site.path}/stuck/a", f"write {site.path}/stuck/b"]
    assert done.stderr.splitlines() == [f"glueq: cannot {what}: no answer within 7 s" for what in failures]


def hung_resolver(site):
    site.configure("apmon = stuck.invalid")
    done = site.glueq("--timeout", 7, "snapshot", FAULT_HANG="stuck")
    assert_fails(done, "cannot look up stuck.invalid: no answer")


def hung_state(word):
    def check(site):
        site.configure(VOS, ["json", "report"])
        assert site.glueq("snapshot").returncode == 0
        done = site.glueq("--timeout", 7, "snapshot", FAULT_HANG=word, MORE=2)
        assert f"the state directory {site.state} hangs" in done.stderr
        assert site.more_jobs_in("json") == 2 and done.returncode == 1
        assert site.glueq("snapshot", MORE=3).returncode == 0
    return check


def hung_stored_figures(site):
    site.configure("max_age = 1h")
    done = site.glueq("--timeout", 7, "json", FAULT_HANG="snapshot.json", MORE=2)
    assert f"the state directory {site.state} hangs" in done.stderr and done.returncode == 0
    assert by_name(json.loads(done.stdout)["queues"])["short"]["WaitingJobs"] == WAITING + 2


def hung_commands(site):
    site.configure("", ["prometheus"])
    assert_fails(site.glueq("--timeout", 1, "snapshot", FAULT_HANG="/bin/squeue"), "no answer within")
    assert (site.path / "prometheus").read_text().endswith("glueq_up 0\n")


def hung_configuration(site):
    done = site.glueq("--timeout", 1, "json", FAULT_HANG=site.path / "conf")
    assert_fails(done, f"cannot read {site.path}/conf: no answer")


def hung_static_ldif(site):
    site.configure(f"[ce]\nstatic_ldif = {site.path}/stuck.ldif")
    done = site.glueq("--timeout", 1, "ldif", "--plugin", FAULT_HANG="stuck")
    assert_fails(done, "static LDIF", "no answer")


def hung_cell(site):
    done = Site(site.path / "sge", DATA / "sge/idle").glueq("--timeout", 1, "json", FAULT_HANG="sge_qstat")
    assert_fails(done, "cannot read sge_qstat", "no answer")


def hung_page(site):
    done = site.glueq("--timeout", 7, "report", "--output", site.path / "stuck.html", FAULT_HANG="stuck")
    assert_fails(done, "cannot write", "no answer")


def hung_check(site):
    done = site.glueq("--timeout", 7, "check", FAULT_HANG="/state")
    assert done.returncode == 1 and "the state directory hangs" in done.stdout


def hung_accounts(site):
    site.configure(VOS)
    now = int(time.time())
    site.glueq("snapshot", FAULT_TIME=now)
    done = site.glueq("json", FAULT_ACCOUNTS="hang", FAULT_TIME=now + 2 * HOUR, MORE=5)
    assert atlas_in(done, "short") == ATLAS_SHORT + 5 and "as it last told them" in done.stderr


def hung_new_account(site):
    """What was found before the deadline is kept, so a slow directory is done after some runs."""
    site.configure(VOS)
    done = site.glueq("--timeout", 7, "json", FAULT_HANG="61099", MORE=1, GID=61099)
    assert atlas_in(done, "short") is None and "did not finish" in done.stderr
    log = site.path / "look-ups"
    done = site.glueq("json", FAULT_LOOK_UPS=log, MORE=1, GID=61099)
    assert atlas_in(done, "short") == ATLAS_SHORT and 0 < len(log.read_text()) < LOOK_UPS


def test_whatever_hangs_the_run_ends_and_does_the_rest(tmp_path):
    in_state = ["/state", "policy-", "lock", "waits", "snapshot.json", ".log"]
    side_by_side(tmp_path, [hung_destination, hung_commands, hung_configuration, hung_static_ldif, hung_page,
                            hung_check, hung_accounts, hung_resolver, hung_new_account, hung_cell,
                            hung_stored_figures, *map(hung_state, in_state)])


def test_a_full_disk_leaves_no_old_figure(site):
    site.configure("", FILES)
    assert site.glueq("snapshot").returncode == 0
    done = site.glueq("snapshot", preexec_fn=full_disk())
    assert done.returncode == 1 and "File too large" in done.stderr
    assert [(site.path / name).read_text() for name in FILES] == [""] * len(FILES)
    assert site.glueq("snapshot", MORE=1).returncode == 0 and site.more_jobs_in("json") == 1


def test_two_schedulers_on_the_path_leave_no_old_figure(site):
    site.configure("", ["json"])
    site.glueq("snapshot")
    for program in ("bjobs", "bqueues", "bhosts", "lsid", "lshosts"):
        write(site.path / "bin" / program, "#!/bin/sh\nexit 1\n").chmod(0o755)
    assert_fails(site.glueq("snapshot"), "several schedulers", status=2)
    assert site.more_jobs_in("json") is None


@pytest.mark.parametrize("stateless", [[], ["--no-state"]])
def test_a_slow_run_yields_to_a_later_one(site, stateless):
    site.configure("", ["json"])
    release = site.hold(*stateless, "snapshot", MORE=3)
    assert site.glueq(*stateless, "snapshot", MORE=500).returncode == 0
    done = release()
    assert (done.returncode, done.stderr, site.more_jobs_in("json")) == (0, "", 500)
    if not stateless:
        assert site.more_jobs_in("state/snapshot.json") == 500
        stream = filtered(select(site.state / "history", int(time.time()) - HOUR), "type=queue", "name=short")
        assert column(stream, 2 * HOUR, "SUM.LIST@WaitingJobs") == [str(WAITING + 500)]


def test_a_slow_run_still_delivers_after_another_command_has_stored(site):
    site.configure("", ["json"])
    release = site.hold("snapshot", MORE=3)
    site.glueq("status", MORE=4)
    assert release().returncode == 0
    assert (site.more_jobs_in("json"), site.more_jobs_in("state/snapshot.json")) == (3, 4)


def test_files_from_before_a_step_of_the_clock_are_replaced(site):
    site.configure("", ["json"])
    site.glueq("snapshot", FAULT_OFFSET=HOUR)
    site.glueq("snapshot", MORE=1)
    assert site.more_jobs_in("json") == site.more_jobs_in("state/snapshot.json") == 1


def test_the_drafts_of_killed_runs_go_and_other_files_stay(site):
    site.configure("", ["json"])
    assert site.glueq("--no-state", "snapshot", FAULT_KILL_AT=1).returncode == -signal.SIGKILL
    assert len(list(site.path.glob("json.*.tmp"))) == 1
    names = f"json.{os.getpid()}.tmp", "json.old.tmp", "json2.0.tmp"
    others = {write(site.path / name, "") for name in names}
    os.utime(write(site.path / "json.1.tmp", ""), (0, 0))
    site.glueq("--no-state", "snapshot")
    assert set(site.path.glob("*.tmp")) == others


def test_consumers_report_a_stored_failure_until_it_is_old_or_over(site):
    site.configure("max_age = 2m")
    now = int(time.time())
    site.glueq("snapshot", FAULT_TIME=now - 300)
    assert_fails(site.glueq("snapshot", DOWN=1, FAULT_TIME=now), "controller down")
    assert_fails(site.glueq("xml", FAULT_TIME=now + 120), "controller down", "2m ago")
    assert site.glueq("prometheus", FAULT_TIME=now).stdout.endswith("glueq_up 0\n")
    assert truth.read_ldif(site.glueq("ldif", FAULT_TIME=now).stdout)["long"]["RunningJobs"] == "4"
    assert site.queries() == 2
    assert_fails(site.glueq("xml", DOWN=1, FAULT_TIME=now + 121), "controller down")
    assert site.glueq("snapshot", FAULT_TIME=now + 122).returncode == 0 and site.queries() == 4
    assert site.glueq("report", FAULT_TIME=now + 123).returncode == 0


@pytest.mark.parametrize("settings", ["", "max_age = 2m\n[environment]\nMENDED = 1"])
def test_a_stored_failure_needs_max_age_and_the_same_scheduler(site, settings):
    site.configure("max_age = 2m")
    site.glueq("snapshot", DOWN=1)
    assert_fails(site.glueq("json"), "controller down")
    site.configure(settings)
    assert site.glueq("json").returncode == 0


# The same jobs were submitted for both recordings.
ATLAS_SHORT = next(int(row["all_others"]) for row in truth.read_table(DATA / "slurm/busy/groups.tsv")
                   if (row["queue"], row["group"]) == ("short", "atlas"))


def atlas_in(done, queue):
    assert done.returncode == 0, done.stderr
    return by_name(json.loads(done.stdout)["queues"])[queue]["vos"][0]["WaitingJobs"]


def test_groups_are_looked_up_once_an_hour(site):
    site.configure(VOS)
    now, log = int(time.time()), write(site.path / "look-ups", "")

    def look_ups(later, **faults):
        write(log, "")
        done = site.glueq("json", FAULT_TIME=now + later, FAULT_LOOK_UPS=log, **faults)
        return len(log.read_text()), atlas_in(done, "short")

    assert look_ups(0) == (LOOK_UPS, ATLAS_SHORT)
    assert look_ups(HOUR - 1, FAULT_ACCOUNTS="renamed") == (0, ATLAS_SHORT)
    assert look_ups(HOUR, FAULT_ACCOUNTS="empty")[1] == ATLAS_SHORT
    assert look_ups(2 * HOUR, FAULT_ACCOUNTS="fail")[1] == ATLAS_SHORT
    assert look_ups(2 * HOUR, FAULT_ACCOUNTS="renamed") == (LOOK_UPS, 0)


def test_accounts_and_a_failure_of_version_1_open(site):
    site.configure(VOS)
    shutil.copytree(DATA / "state-v1", site.state, copy_function=shutil.copyfile)
    site.state.chmod(0o755)
    replayed = ("-c", write(site.path / "other", "[snapshot]\nmax_age = 60"), "--state-dir", site.state)
    assert_fails(glueq(*replayed, "--replay", DATA / "slurm/busy", "xml"), "Unable to contact", "ago")
    done = site.glueq("json", FAULT_TIME=1800000000, FAULT_ACCOUNTS="fail")
    assert (atlas_in(done, "short"), done.stderr) == (ATLAS_SHORT, "")


def test_users_of_one_group_cost_one_look_up_each_and_then_none(tmp_path):
    site = Site(tmp_path, DATA / "sge/idle")
    site.configure("[vo atlas]\nusers = " + ", ".join(f"u{number}" for number in range(500)))
    log = tmp_path / "look-ups"
    for _ in range(2):
        assert site.glueq("json", FAULT_LOOK_UPS=log).returncode == 0
        assert len(log.read_text()) == 500 + 1


def test_a_group_that_cannot_be_looked_up_leaves_only_its_queues_vos_unknown(site):
    site.configure(VOS)
    site.glueq("snapshot")
    done = site.glueq("json", FAULT_ACCOUNTS="fail", MORE=2, GID=61099)
    assert "61099: Input/output error" in done.stderr
    assert atlas_in(done, "short") is None and atlas_in(done, "long") is not None
    queue = by_name(json.loads(done.stdout)["queues"])["short"]
    assert (queue["Status"], queue["WaitingJobs"]) == ("Production", WAITING + 2)
    assert_fails(site.glueq("--no-state", "json", FAULT_ACCOUNTS="fail"), "look-up of accounts")


def test_a_section_that_matches_no_queue_is_named_with_stored_figures_too(site):
    site.configure("max_age = 1h\n[queue Long, short, x*]\nhidden = yes")
    warnings = [f"glueq: warning: [queue {name}] matches none of the scheduler's queues"
                for name in ("Long", "x*")]
    for command in ("snapshot", "ldif"):
        done = site.glueq(command)
        assert (done.returncode, done.stderr.splitlines(), site.queries()) == (0, warnings, 1)
