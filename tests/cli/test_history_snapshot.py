"""What `snapshot` leaves in the history, as the query commands see it."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import pages, recordings
from support.history import DAY, NEW_YEAR, column, filtered, select, snapshot
from support.program import DATA, figures, glueq, write


def test_every_known_figure_is_stored(tmp_path):
    assert snapshot(tmp_path / "state", "busy", NEW_YEAR).returncode == 0
    document = figures("--config", DATA / "demo.conf", "--replay", DATA / "slurm/busy")
    expected = {"cluster": {"type": "cluster", **document["cluster"]}}
    for queue in document["queues"]:
        for vo in queue.pop("vos"):
            expected[f"vo:{queue['name']}:{vo['name']}"] = {"type": "vo", "queue": queue["name"], **vo}
        expected[f"queue:{queue['name']}"] = {"type": "queue", **queue}
    records = [line.split(" ", 2) for line in select(tmp_path / "state/history", NEW_YEAR).splitlines()[1:]]
    stored = {key: json.loads(fields) for _, key, fields in records}
    assert stored.keys() == expected.keys()
    for key, fields in expected.items():
        # Waits depend on the time, and response times also on what the state has learned.
        same = {name: value for name, value in fields.items() if not name.endswith(("ResponseTime", "Wait"))}
        for name in ("gpus", "refused", "why_no_slots", "shorter_jobs", "counted_elsewhere"):  # no figures
            same.pop(name, None)
        assert {name: stored[key].get(name) for name in same} == same


def test_a_failed_query_is_a_gap_and_an_idle_cluster_is_zero(tmp_path):
    for minute, scenario in enumerate(["idle", "down", "down", "idle"]):
        snapshot(tmp_path / "state", scenario, NEW_YEAR + 60 * minute)
    stream = filtered(select(tmp_path / "state/history", NEW_YEAR), "type=queue")
    assert column(stream, 60, "SUM.MAX@RunningJobs") == ["0", "NaN", "NaN", "0"]


def test_the_settings_take_effect(tmp_path):
    config = write(tmp_path / "glueq.conf", "[history]\nkeep = 2d\ncompress_after = 1d\ngap = 1d\n")
    for day in range(4):
        assert snapshot(tmp_path / "state", "idle", NEW_YEAR + day * DAY, config).returncode == 0
    history = tmp_path / "state/history"
    assert sorted(path.name for path in history.glob("2025/*.log*")) == ["1.log.gz", "2.log", "3.log"]
    stream = filtered(select(history, NEW_YEAR + DAY), "type=queue")
    assert column(stream, DAY // 2, "SUM.MAX@RunningJobs") == ["0"] * 5


def test_snapshots_at_once_are_all_stored(tmp_path):
    (tmp_path / "state").mkdir()
    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda i: snapshot(tmp_path / "state", "busy", NEW_YEAR + i), range(8)))
    assert [done.returncode for done in runs] == [0] * 8
    lines = (tmp_path / "state/history/2025/0.log").read_text().splitlines()
    times = [int(line[2:]) for line in lines if line[0] == "T"]
    assert lines.count("t 0") == len(times) == 8 and times == sorted(times)
    select(tmp_path / "state/history", NEW_YEAR)


def test_the_history_of_the_first_release_is_continued(tmp_path):
    """Its state has no bookmarks. The fixture ends in an outage, half an hour into 2025."""
    history = recordings.copy(DATA / "history/version-1", tmp_path / "state/history")
    for path in history.rglob("*"):
        path.chmod(0o755)
    before = select(history, NEW_YEAR - 600, NEW_YEAR + 1801)
    for later in (1860, 1920):
        done = snapshot(tmp_path / "state", "idle", NEW_YEAR + later)
        assert done.returncode == 0 and "history" not in done.stderr
    assert select(history, NEW_YEAR - 600, NEW_YEAR + 1801) == before
    stream = filtered(select(history, NEW_YEAR + 1860), "type=cluster")
    assert column(stream, 60, "SUM.MAX@RunningJobs") == ["0"] * 2


def bytes_read(action):
    """By the children that it has waited for."""
    def count():
        return int(Path("/proc/self/io").read_text().split()[1])
    before = count()
    assert action().returncode == 0
    return count() - before


def test_no_command_reads_the_history_again(tmp_path):
    config = write(tmp_path / "conf", "[vo atlas]\n[priority]\nalways_model = yes")
    state, noon = tmp_path / "state", NEW_YEAR + 3 * DAY + DAY // 2
    sample = {"RunningJobs": 1, "padding": "x" * 5000}
    pages.write_history(state, [(time, sample) for time in range(NEW_YEAR, noon, 60)])
    recording = recordings.copy(DATA / "slurm/busy", tmp_path / "recording")

    def cost(now, command):
        recordings.set_time(recording, now)
        return bytes_read(lambda: glueq("-c", config, "--state-dir", state, "--replay", recording, command))

    half_a_day = 720 * 5000
    assert cost(noon, "snapshot") > half_a_day
    cost(noon + 600, "report")
    for command in ("snapshot", "pending", "report"):
        assert cost(noon + 1300, command) < half_a_day / 2
