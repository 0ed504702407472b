"""glueq ldif --plugin, for a site that keeps its static LDIF."""

import os
import re
import subprocess

import pytest
from support import glue, recordings, truth
from support.glue import BUSY
from support.program import DATA, GLUEQ, assert_fails, glueq, write

QUEUES = list(truth.read_truth(BUSY / "truth.tsv"))
CMS_RULE = "GlueCEAccessControlBaseRule: VO:cms\n"


def merged(static, updates):
    """As BDII does it: the plain form replaces only what the entry has."""
    entries = truth.read_entries(static)
    for dn, values in truth.read_entries(updates).items():
        entries[dn].update({name: value for name, value in values.items() if name in entries[dn]})
    return entries


@pytest.fixture
def plugin(tmp_path):
    def run(static, *args, config="", recording=BUSY):
        path = write(tmp_path / "static.ldif", static)
        settings = write(tmp_path / "glueq.conf", config)
        return glueq("-c", settings, "--replay", recording, "ldif", "--plugin", path, *args)

    return run


def counts(state):
    return int(state["RunningJobs"]), int(state["WaitingJobs"])


def test_figures_are_true_without_configuration(plugin):
    static = glue.static_ldif(QUEUES)
    done = plugin(static)
    assert (done.returncode, done.stderr) == (0, "")
    assert "objectClass" not in done.stdout
    entries = merged(static, done.stdout)
    glue.assert_vo_truth(entries, BUSY)
    for queue, true in truth.read_truth(BUSY / "truth.tsv").items():
        state = glue.single(glue.ces(entries)[queue], "GlueCEState")
        for name in ("Status", "RunningJobs", "WaitingJobs", "TotalJobs", "FreeCPUs"):
            assert state[name] == true[name]
        truth.assert_response_times(true, state)


def test_a_limit_that_the_scheduler_does_not_tell_stays(plugin):
    static = glue.static_ldif(["short"])
    ce = glue.ces(merged(static, plugin(static).stdout))["short"]
    assert ce["GlueCEPolicyMaxWallClockTime"] + ce["GlueCEPolicyMaxObtainableWallClockTime"] == ["55", "60"]
    assert ce["GlueCEPolicyMaxWaitingJobs"] == ["100"]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeffversion: 1\n# made by YAIM\n\n" + text.replace("\n\n", "\n\n# next\n  \n\n"),
        lambda text: re.sub(r"(?m)^(.{30})(.+)$", r"\1\n \2", text),
        lambda text: text.replace("\n", " \n").rstrip(),
        lambda text: text.replace("GlueCEName: long", "gluecename:: bG9uZw=="),
        lambda text: text + text.replace("GlueCEName: long", "GlueCEName: short"),
    ],
    ids=["CRLF", "comments", "folded", "blanks", "base64", "repeated"],
)
def test_ways_of_saving_the_static_file(plugin, change):
    static = glue.static_ldif(["long"])
    assert plugin(change(static)).stdout == plugin(static).stdout != ""


def test_a_view_finds_its_ce_in_any_spelling_and_order(plugin):
    done = plugin(
        "dn: GlueVOViewLocalID=x,glueceuniqueid=A\\,b , O=grid\nGlueCEAccessControlBaseRule: vo:CMS\n\n"
        "dn: GlueCEUniqueID=a\\2Cb,o=grid\nGlueCEName: long\n"
    )
    assert done.stdout.startswith("dn: GlueVOViewLocalID=x,glueceuniqueid=A\\,b , O=grid\n")
    assert "GlueCEStateWaitingJobs: 7\n" in done.stdout


@pytest.mark.parametrize(
    "rules, running, waiting",
    [
        (["VO:atlas", "VO:cms", "VO:atlas"], 4, 9),
        (["VOMS:/cms/Role=pilot", "DENY:/atlas"], 2, 7),
        (["ALL", "VO:cms"], 4, 35),
        (["VO:lhcb"], 0, 0),
    ],
)
def test_access_rules_choose_the_jobs(plugin, rules, running, waiting):
    static = glue.static_ldif(["long"], ["atlas"])
    static = re.sub(r"(\w+Rule: )VO:atlas\n", lambda m: "".join(f"{m[1]}{rule}\n" for rule in rules), static)
    entries = merged(static, plugin(static).stdout)
    assert counts(glue.single(glue.only(entries, "GlueVOView"), "GlueCEState")) == (running, waiting)
    assert counts(glue.single(glue.only(entries, "GLUE2Share"), "GLUE2ComputingShare")) == (running, waiting)


@pytest.mark.parametrize("queue, config, recording", [
    ("grid", "", DATA / "pbs-policy/acl-both"), ("long", "[vo atlas]\n[queue long]\nvos = atlas", BUSY),
])
def test_a_refused_vo_loses_its_rules(plugin, queue, config, recording):
    static = glue.static_ldif([queue], ["atlas", "cms"]).replace("VO:atlas\n", "VO:atlas\n" + CMS_RULE, 1)
    text = plugin(static, config=config, recording=recording).stdout
    records = [(re.match(r"dn: (\w+)", record)[1], record) for record in text.strip().split("\n\n")]
    rules = [(kind, rule) for kind, record in records for rule in re.findall("Rule: (.*)", record)]
    assert rules == [("GlueCEUniqueID", "VO:atlas"), ("GlueVOViewLocalID", "NONE"), ("GLUE2PolicyID", "NONE")]
    assert re.findall("ServingState: (.*)", text) == ["production", "closed"]


def test_a_queue_that_is_gone_is_closed(plugin):
    static = glue.static_ldif(["gone"], ["cms"])
    done = plugin(static, "--glue", "1")
    assert done.returncode == 0 and "no queue 'gone'" in done.stderr and "GLUE2" not in done.stdout
    state = glue.views(merged(static, done.stdout))["gone", "cms"]
    assert (state["WaitingJobs"], state["EstimatedResponseTime"]) == ("444444", "2146660842")
    assert plugin(static, config="[queue gone]\nhidden = yes\n").stderr == ""


def test_old_scheduler_conf(tmp_path):
    static = glue.static_ldif(["long"], ["lhc", "cms", "pilot"]).replace("VO:pilot", "VOMS:/cms/Role=pilot")
    glue1, glue2 = static.split("dn: GLUE2", 1)
    first, second = write(tmp_path / "ce.ldif", glue1), write(tmp_path / "share.ldif", "dn: GLUE2" + glue2)
    old = write(
        tmp_path / "scheduler.conf",
        f"[Main]\nstatic_ldif_file: {first}\nstatic_glue2_ldif_file_computingshare = {second}\n"
        "vomap :\n   atlas:lhc\n   ops:lhc\n\n   alice:/cms/Role=pilot\nmodule_search_path : ../lrms:../ett\n"
        "outputformat: glue1\n[LRMS]\nlrms_backend_cmd: /usr/libexec/lrmsinfo-slurm\n"
        "[Scheduler]\ncycle_time : 0\n",
    )
    done = glueq("--replay", BUSY, "ldif", "--plugin", "--scheduler-conf", old)
    assert (done.returncode, done.stderr) == (0, "") and "GLUE2" not in done.stdout
    views = glue.of_class(merged(static, done.stdout), "GlueVOView").values()
    published = {view["GlueVOViewLocalID"][0]: counts(glue.single(view, "GlueCEState")) for view in views}
    assert published == {"lhc": (2, 2), "cms": (2, 7), "pilot": (0, 26)}

    config = write(tmp_path / "glueq.conf", f"[ce]\nscheduler_conf = {old}\n")
    both = glueq("-c", config, "--replay", BUSY, "ldif", "--plugin", "--glue", "both")
    assert counts(glue.shares(merged(static, both.stdout))["long", "lhc"]) == (2, 2)


@pytest.mark.parametrize(
    "static, words",
    [
        ("dn: o=grid\n\n# x\nno colon\n", ["static.ldif:4", "no colon"]),
        ("GlueCEName: long\n", ["static.ldif:1", "expected dn:"]),
        ("dn: grid\n", ["static.ldif:1", "not a DN"]),
        ("dn: o=grid\nGlueCEName:: ?\n", ["static.ldif:2", "base64"]),
        ("dn: o=grid\nGlueCEName:< file:///dev/null\n", ["static.ldif:2"]),
        ("dn: o=grid\n\0", ["static.ldif:2", "NUL"]),
    ],
)
def test_broken_static_file(plugin, static, words):
    assert_fails(plugin(static), *words)


def test_nothing_to_fill_in(plugin, tmp_path):
    assert_fails(plugin("dn: o=grid\n"), "no GlueCE", status=2)
    assert_fails(plugin("", tmp_path / "absent.ldif"), "absent.ldif")
    old = write(tmp_path / "scheduler.conf", "[Main]\nvomap:\n  atlas\n")
    assert_fails(plugin("", "--scheduler-conf", old), "scheduler.conf:3", status=2)
    write(old, "[Main]\n")
    done = glueq("--replay", BUSY, "ldif", "--plugin", "--scheduler-conf", old)
    assert_fails(done, "static_ldif", status=2)


def test_outage(plugin, tmp_path):
    static = glue.static_ldif(["long"], ["cms"])
    down = recordings.copy(DATA / "slurm/down", tmp_path / "down")
    assert_fails(plugin(static, recording=down))
    state = ["--state-dir", tmp_path]
    good = plugin(static, *state)
    recordings.set_time(down, recordings.time_of(BUSY) + 60)
    done = plugin(static, *state, recording=down)
    assert (done.returncode, done.stdout) == (1, good.stdout)
    recordings.set_time(down, recordings.time_of(BUSY) + 6000)
    done = plugin(static, *state, recording=down)
    assert done.returncode == 1
    assert "GlueCEStateWaitingJobs: 444444\n" in done.stdout
    assert "delete: GLUE2ComputingShareRunningJobs\n" in done.stdout


def test_a_static_file_of_the_unused_version_may_be_absent(tmp_path):
    static = write(tmp_path / "ce.ldif", glue.static_ldif(["long"]))
    old = write(tmp_path / "scheduler.conf", f"[Main]\nstatic_ldif_file: {static}\noutputformat: glue1\n"
                "static_glue2_ldif_file_computingshare: /nonexistent\n")
    done = glueq("--replay", BUSY, "ldif", "--plugin", "--scheduler-conf", old)
    assert done.returncode == 0 and "GlueCEStateWaitingJobs: 35\n" in done.stdout


@pytest.mark.parametrize("max_age, status", [(0, 1), (120, 0)], ids=["outage", "fresh"])
def test_the_snapshot_of_cron_serves_the_plugin(tmp_path, max_age, status):
    static = glue.static_ldif(QUEUES)
    path = write(tmp_path / "ce.ldif", static)
    old = write(tmp_path / "scheduler.conf", f"[Main]\nstatic_ldif_file: {path}\nvomap:\n  a:/a/Role=b\n")
    config = write(tmp_path / "conf", f"[ce]\nscheduler_conf = {old}\n[snapshot]\nmax_age = {max_age}\n")
    options = ("-c", config, "--state-dir", tmp_path / "state", "--replay")
    done = glueq(*options, BUSY, "snapshot")
    assert (done.returncode, done.stderr) == (0, "")
    down = recordings.copy(DATA / "slurm/down", tmp_path / "down")
    recordings.set_time(down, recordings.time_of(BUSY) + 60)
    done = glueq(*options, down, "ldif", "--plugin")
    assert done.returncode == status
    glue.assert_vo_truth(merged(static, done.stdout), BUSY)
    assert "no VO is configured" not in glueq(*options, BUSY, "check").stdout

    path.unlink()
    done = glueq(*options, BUSY, "snapshot")
    assert done.returncode == 0 and str(path) in done.stderr


def test_a_long_vomap_takes_little_memory(tmp_path):
    def peak_kib(groups):
        lines = "".join(f"  g{number}:lhc\n" for number in range(groups))
        old = write(tmp_path / "old.conf", f"[Main]\nvomap:\n{lines}  cms:lhc\n")
        static = write(tmp_path / "static.ldif", glue.static_ldif(["long"], ["lhc"]))
        command = [GLUEQ, "-c", os.devnull, "--replay", BUSY, "ldif", "--plugin",
                   "--scheduler-conf", old, static]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return usage.ru_maxrss

    assert peak_kib(10000) - peak_kib(1) < 200000  # its square would be 400 MB
