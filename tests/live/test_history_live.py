"""The history against CCTools' deltadb_query and gnuplot, and on a disk that is really full."""

import pytest
from support.history import DAY, NEW_YEAR, column, filtered, generate, plot, select, snapshot
from support.program import DATA, figures, output, run

FIELDS = ["RunningJobs", "WaitingJobs", "FreeCPUs"]


def deltadb_query(*args):
    """Its exit status is 0 whatever happens, so only silence shows that it found no fault."""
    done = run("deltadb_query", *args, env={"TZ": "UTC"})
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def queue_figures(scenario):
    queues = figures("--config", DATA / "demo.conf", "--replay", DATA / "slurm" / scenario)["queues"]
    return sorted([f'"{queue["name"]}"', *(str(queue[field]) for field in FIELDS)] for queue in queues)


def test_deltadb_query_reads_what_snapshot_writes(tmp_path):
    scenarios = ["idle", "busy", "busy", "down", "busy", "idle", "busy", "idle", "idle"]
    times = range(NEW_YEAR - 5 * 3600, NEW_YEAR + 4 * 3600, 3600)
    for scenario, now in zip(scenarios, times):
        assert snapshot(tmp_path / "state", scenario, now).returncode == (scenario == "down")
    outputs = [word for field in ["name", *FIELDS] for word in ("--output", field)]

    # From the empty first checkpoint, and from a full one. A row shows the sample before its time.
    for start, first in ("2024-12-31 19:00:00", 0), ("2025-01-01 00:00:00", 4):
        text = deltadb_query("--db", tmp_path / "state/history", "--from", start,
                             "--to", "2025-01-01 02:10:00", "--every", "1h", "--epoch",
                             "--filter", 'type=="queue"', *outputs)
        rows = [line.split() for line in text.splitlines() if line]
        for scenario, now in zip(scenarios[first:-2], times[first + 1:]):
            found = sorted(row[1:] for row in rows if int(row[0]) == now)
            assert found == ([] if scenario == "down" else queue_figures(scenario)), (start, now)


def test_a_stream_goes_through_deltadb_query_and_back(tmp_path):
    generate(tmp_path / "history", "--days", 3, "--queues", 8)
    stream = select(tmp_path / "history", NEW_YEAR + 1000, "d2")
    (tmp_path / "stream").write_text(stream)
    theirs = deltadb_query("--file", tmp_path / "stream", "--from", "2025-01-01", "--to", "2025-01-05")
    assert "\nt 300\n" in theirs
    columns = [f"SUM.{operator}@{field}" for operator in ("MAX", "FIRST", "INC") for field in FIELDS]
    assert plot(theirs, 3600, *columns) == plot(stream, 3600, *columns)


def test_both_readers_get_the_same_sums(tmp_path):
    generate(tmp_path / "history", "--days", 10, "--queues", 8, "--start", "2024-12-27")
    stream = filtered(select(tmp_path / "history", "2024-12-27", "d10"), "type=queue")
    rows = plot(stream, 300, *(f"SUM.LAST@{field}" for field in FIELDS))
    ours = {int(time) + 300: list(map(float, sums)) for time, *sums in rows}
    text = deltadb_query("--db", tmp_path / "history", "--from", "2024-12-27", "--to", "2025-01-05 23:00:00",
                         "--every", "5m", "--epoch",
                         *(word for field in FIELDS for word in ("--output", f"SUM({field})")))
    theirs = {int(time): list(map(float, sums))
              for time, *sums in map(str.split, text.strip().split("\n\n"))}
    del theirs[min(theirs)]  # the empty table before the first sample
    assert len(theirs) > 9 * DAY // 300
    assert theirs == {time: ours[time] for time in theirs}


def test_gnuplot_takes_the_table_and_its_gaps(tmp_path):
    stream = 'T 0\nC a {"x":4}\nT 10\nD a\nT 20\nC a {"x":8}\n'
    (tmp_path / "table").write_text(output("history", "plot", 10, "SUM.AVG@x", input=stream))
    script = "stats 'table' using 2 nooutput; print STATS_records, STATS_invalid, STATS_mean"
    assert run("gnuplot", "-e", script, cwd=tmp_path).stderr.split() == ["2", "1", "6.0"]


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=256k,mode=755", "tmpfs", disk, check=True)
    yield disk
    run("umount", disk, check=True)


def test_a_full_disk_loses_no_committed_sample(small_disk):
    history = small_disk / "history"
    assert snapshot(small_disk, "busy", NEW_YEAR - 3600).returncode == 0
    with pytest.raises(OSError), open(small_disk / "ballast", "wb", buffering=0) as ballast:
        while ballast.write(bytes(4096)):
            pass

    # The log's last page has room for a few samples, and a new day has none.
    log = history / "2024/365.log"
    for minute in range(1, 60):
        committed = log.read_bytes()
        done = snapshot(small_disk, ["busy", "idle"][minute % 2], NEW_YEAR - 3600 + 60 * minute)
        if "365.log: No space left" in done.stderr:
            break
    assert minute < 59 and done.returncode == 1 and log.read_bytes() == committed
    assert "0.ckpt: No space left" in snapshot(small_disk, "busy", NEW_YEAR).stderr

    (small_disk / "ballast").unlink()
    assert snapshot(small_disk, "busy", NEW_YEAR + 60).returncode == 0
    stream = filtered(select(history, NEW_YEAR - 3600), "type=cluster")
    running = column(stream, 60, "SUM.FIRST@RunningJobs")
    busy = str(figures("--replay", DATA / "slurm/busy")["cluster"]["RunningJobs"])
    assert running[:minute] == [[busy, "0"][i % 2] for i in range(minute)] and running[61] == busy
