"""The first release's commands, options, keys, output fields and stored files still work.
tests/data/release-1.0 holds what that release printed and wrote."""

import gzip
import json
import re
import shutil
import xml.etree.ElementTree as ET

import pytest

from support import recordings, schedulers, truth
from support.clusters import NOW, Cluster, Job, Node, Queue
from support.program import BUILD, DATA, GLUEQ, run

RELEASE = DATA / "release-1.0"
OUTPUTS = json.loads(gzip.decompress((RELEASE / "outputs.json.gz").read_bytes()))
# These fields stay, and their values have since become better.
IMPROVED = re.compile(r"(?i)response_?time|WaitingTime|_wait\b|MaxSlotsPerJob|MaxMainMemory")


@pytest.fixture
def site(tmp_path):
    """A copy that can be changed, though make distcheck leaves the source read-only."""
    site = shutil.copytree(RELEASE, tmp_path / "site", copy_function=shutil.copyfile)
    for directory in site.glob("**/"):
        directory.chmod(0o755)
    return site


def printed(site, line, options="-c glueq.conf --no-state"):
    text = None
    for command in line.split(" | "):
        done = run(GLUEQ, *options.split(), *command.split(), cwd=site, input=text)
        assert (done.returncode, done.stderr) == (0, "")
        text = done.stdout
    return text


def leaves(value, path=""):
    if not isinstance(value, (dict, list)):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, item in items for name, leaf in leaves(item, f"{path}/{key}").items()}


def fields(line, text):
    """Each value of an output, under a name that says where it stands."""
    command, rows = line.split()[0], text.splitlines()
    if command == "xml":
        root = ET.fromstring(text.encode())
        return {**root.attrib, **{
            f"{cluster.get('name')}/{node.get('name')}/{param.get('name')}/{param.get('type')}": param.text
            for cluster in root for node in cluster for param in node}}
    if command == "ldif":
        return {f"{dn}/{name}" + ("" if IMPROVED.search(name) else f"/{value}"): value
                for dn, entry in truth.read_entries(text).items()
                for name, values in entry.items() for value in values}
    if command == "prometheus":
        return dict(row.rsplit(" ", 1) for row in rows if not row.startswith("# HELP"))
    if command == "statuscmd":
        return {f"{node}/{name}": value for node, *words in (row.split("\t") for row in rows)
                for name, value in zip(words[::2], words[1::2])}
    if command == "backtest":  # an estimate is printed when it changes
        return {"columns": {row.count("\t") for row in rows}, "first": rows[0]}
    return {"text": text} if command == "history" else leaves(json.loads(text))


def assert_kept(old, new):
    assert old and [name for name in old if name not in new] == []
    assert {name: (old[name], new[name]) for name in old
            if new[name] != old[name] and not IMPROVED.search(name)} == {}


@pytest.mark.parametrize("line", OUTPUTS)
def test_each_field_keeps_its_name_and_value(site, line):
    assert_kept(fields(line, OUTPUTS[line]), fields(line, printed(site, line)))


@pytest.mark.parametrize("row", (RELEASE / "options.tsv").read_text().splitlines())
def test_each_command_keeps_its_options(row):
    command, _, options = row.partition("\t")
    program, *words = command.split()
    done = run(BUILD / program, *words, "--help")
    assert done.returncode == 0
    assert set(options.split()) <= set(re.findall(r"(?<![\w-])-[-\w]+", done.stdout))


def test_its_keys_name_the_files_of_snapshot(site):
    recordings.stand_ins(DATA / "slurm/busy", site / "bin")
    (site / "state").mkdir()
    config = (site / "glueq.conf").read_text().replace("path = /nonexistent", f"path = {site}/bin")
    (site / "live.conf").write_text(re.sub(r"(?m)^(replay|apmon|ldap|fqans|users) = .*", "", config))
    assert run(GLUEQ, "-c", "live.conf", "snapshot", cwd=site).returncode == 0
    for ending in "json", "xml", "ldif", "prom", "statuscmd", "html":
        assert "retiring" in (site / f"out.{ending}").read_text()
    assert list((site / "state/history").iterdir())


def next_run(site):
    """Five minutes after the last sample, one job has waited for ten."""
    now = NOW + 300 * 80
    node = Node("wn00001", 200, "up", queues=["grid"])
    job = Job(2000, "queued", ["grid"], 1, 1, 0, now - 600, None, 86400, None)
    cluster = Cluster([Queue("grid", "Production", 86400, [node])], [node], [job], 2, now)
    for file in (DATA / "waits/version-1").iterdir():
        shutil.copyfile(file, site / "taught" / file.name)
    return schedulers.record("sinfo", cluster, site / "next")


def test_its_state_is_carried_on(site):
    options = f"-c /dev/null --state-dir taught --replay {next_run(site).name}"
    printed(site, "snapshot", options)
    assert not list(site.rglob("*.damaged"))
    stored = json.loads((site / "taught/snapshot.json").read_text())
    assert 900 < stored["queues"][0]["EstimatedResponseTime"] < 2700

    table = printed(site, f"history select taught/history {NOW} {NOW + 300 * 80 + 1} | "
                    "history filter type=queue | history plot --csv 300 SUM.LAST@RunningJobs", options)
    running = [row.split(",")[-1] for row in table.splitlines()[1:]]
    # A job came before each run, and ran from the 7th run after that to the 20th.
    assert running == [str(min(max(number - 6, 0), 14)) for number in range(80)] + ["0"]


def test_its_snapshot_is_published_in_an_outage(site):
    recording = next_run(site)
    recordings.edit(recording / "commands.tsv", "\t0\t", "\t1\t")
    stored, = json.loads((site / "taught/snapshot.json").read_text())["queues"]
    done = run(GLUEQ, "-c", "/dev/null", "--state-dir", "taught", "--replay", recording, "ldif", cwd=site)
    published = truth.read_ldif(done.stdout)["grid"]
    for name in ("Status", "RunningJobs", "WaitingJobs", "TotalJobs", "FreeCPUs", "TotalCPUs", "FreeJobSlots",
                 *truth.RESPONSE_TIMES):
        assert published[name] == str(stored[name])


def test_its_meter_logs_are_drawn(site):
    for log in "job.ndjson", "job.json":
        page = printed(site, f"report --job {log}")
        assert "wn001.example.org" in page and "1.8 MiB" in page and "1.0 GiB" in page


def test_the_meter_writes_every_field_that_it_did(site):
    done = run(BUILD / "glueq-meter", "--interval", 0.2, "--cores", 2, "--memory", "1G", "--walltime", "10m",
               "--log", "new.ndjson", "--summary", "new.json", "--", "sleep", 0.7, cwd=site)
    assert done.returncode == 0

    def kinds(name):
        lines = map(json.loads, (site / name).read_text().splitlines())
        return {(line["type"], key, float if type(value) is int else type(value))
                for line in lines for key, value in line.items()}

    assert kinds("job.ndjson") - kinds("new.ndjson") == kinds("job.json") - kinds("new.json") == set()
