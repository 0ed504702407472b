"""The meter's files: their names, whose they are, and how large the log gets."""

import json
import os
import socket
import subprocess

import pytest

from support.meter import checked, finish, meter, read_log, srun_task, start, wait_for, warnings
from support.program import write

HOST = socket.gethostname()
WAITER = ["sh", "-c", "read line"]


def tasks_in(directory, pattern):
    return sorted(checked(path.read_text().splitlines()[-1])["task"] for path in directory.glob(pattern))


@pytest.mark.parametrize("env, name", [
    (srun_task(3, SLURMD_NODENAME="wn01"), "123.0.3.wn01.%t.%x%"),
    ({"SLURM_JOB_ID": "../1"}, f"..%2F1.batch.0.{HOST}.%t.%x%"),
    ({"PMI_RANK": 7}, f"nojob.batch.7.{HOST}.%t.%x%")])
def test_patterns(tmp_path, env, name):
    pattern = "%j.%s.%t.%h.%%t.%x%"
    meter("--log", f"l{pattern}", "--summary", f"s{pattern}", "true", env=env, cwd=tmp_path)
    assert sorted(os.listdir(tmp_path)) == [f"l{name}", f"s{name}"]


def test_tasks_that_start_together_each_keep_a_file(tmp_path):
    flags = "--interval", 0.01, "--log", "job.ndjson", "--summary", "job.json"
    tasks = [start(*flags, *WAITER, env=srun_task(rank, 6), cwd=tmp_path, stdin=subprocess.PIPE)
             for rank in range(6)]
    wait_for(lambda: len(list(tmp_path.glob("*.json"))) == 6)
    said = "".join(finish(task, "\n").stderr for task in tasks)
    assert tasks_in(tmp_path, "job*.json") == tasks_in(tmp_path, "job*.ndjson") == list(range(6))
    assert said.count("job.json is another meter's") == said.count("job.ndjson is another meter's") == 5
    for log in tmp_path.glob("*.ndjson"):
        assert len({record["task"] for record in read_log(log)}) == 1


def test_summary_stays_locked_when_it_is_replaced(tmp_path):
    path = tmp_path / "job.json"
    first = start("--interval", 0.01, "--summary", path, *WAITER, stdin=subprocess.PIPE)
    wait_for(lambda: path.exists() and '"cpu_seconds"' in path.read_text())
    second = meter("--summary", path, "true")
    finish(first, "\n")
    assert len(warnings(second.stderr)) == 1
    assert {file.name: checked(file.read_text())["command"][0] for file in tmp_path.iterdir()} == {
        "job.json": "sh", warnings(second.stderr)[0].split("/")[-1].split(";")[0]: "true"}


@pytest.mark.parametrize("option", ["--log", "--summary"])
@pytest.mark.parametrize("later, files, words", [
    (srun_task(1), 2, "is another meter's"), (srun_task(0, SLURM_STEP_ID=1), 2, "is another meter's"),
    (srun_task(0), 1, "replacing job.json"), (srun_task(1, SLURM_JOB_ID=124), 1, "replacing job.json")],
    ids=["task", "step", "same task", "other job"])
def test_file_of_a_meter_that_has_ended(tmp_path, option, later, files, words):
    assert "job.json" not in meter(option, "job.json", "true", env=srun_task(0), cwd=tmp_path).stderr
    assert words in meter(option, "job.json", "true", env=later, cwd=tmp_path).stderr
    assert len(os.listdir(tmp_path)) == files


def test_summary_behind_a_link(tmp_path):
    (tmp_path / "link").symlink_to(write(tmp_path / "real", "old"))
    meter("--summary", tmp_path / "link", "true")
    assert (tmp_path / "link").is_symlink() and not checked((tmp_path / "real").read_text())["partial"]


def test_long_log_is_thinned_out_and_keeps_totals_and_peaks(tmp_path):
    """Once lines stand for many samples, 20 processes come and go."""
    log, summary = tmp_path / "log", tmp_path / "summary"
    script = "read line; for n in $(seq 20); do sleep 600 & all=\"$all $!\"; done; read line; kill $all; wait"
    process = start("--interval", 0.01, "--log-limit", "64K", "--log", log, "--summary", summary,
                    "sh", "-c", script, stdin=subprocess.PIPE)
    for key, least in ("samples", 150), ("peak_processes", 21):
        wait_for(lambda: summary.exists() and json.loads(summary.read_text() or "{}").get(key, 0) >= least)
        print(file=process.stdin, flush=True)
    assert warnings(finish(process).stderr) == []
    *samples, last = read_log(log)
    assert log.stat().st_size <= 64 << 10 and 10 < len(samples) < last["samples"] / 3
    assert max(sample["processes"] for sample in samples) == 21
    times = [0] + [sample["elapsed_seconds"] for sample in samples]
    assert times[-1] == last["elapsed_seconds"]
    by_rates = sum(sample.get("cpu_cores", 0) * (until - since)
                   for sample, since, until in zip(samples, times, times[1:]))
    assert by_rates == pytest.approx(last["cpu_seconds"], abs=0.03)
