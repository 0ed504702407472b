"""glueq-meter's figures on jobs of known size, without cgroups."""

import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.meter import (MIB, VALIDATORS, finish, metered, read_log, srun_task, start, until_logged,
                           wait_for, workload)
from support.program import BUILD, DATA, TOP


@pytest.fixture
def disk():
    """A directory that is not in memory, as /tmp may be."""
    with tempfile.TemporaryDirectory(dir=BUILD) as directory:
        yield Path(directory)


@pytest.mark.parametrize("kind", ["children", "orphans"])
def test_cpu_time_of_short_lived_processes(tmp_path, kind):
    """Each burns 0.05 s by the kernel's clock. The rest is what the workload needs to start."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run = metered(tmp_path, workload("burners", 10, 0.05, kind), "--cores", 2, interval=0.5)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    with_meter = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    summary = run.summary
    assert 0.5 <= summary["cpu_seconds"] <= with_meter
    assert summary["cpu_seconds"] == summary["core_seconds"]
    assert summary["cpu_efficiency"] == pytest.approx(
        summary["cpu_seconds"] / 2 / summary["elapsed_seconds"], rel=0.01)


def test_cpu_time_is_the_kernels(tmp_path):
    run = metered(tmp_path, ["bash", "-c", '"$@"; times', "-", *workload("burners", 10, 0.05, "children")])
    kernel = sum(float(word.removeprefix("0m").removesuffix("s")) for word in run.done.stdout.split())
    assert run.summary["cpu_seconds"] == pytest.approx(kernel, rel=0.03)


def test_time_goes_to_the_core_of_its_thread(tmp_path):
    run = metered(tmp_path, workload("pinned_threads", 0.4))
    loads = [sample.get("cpu_per_core", {}) for sample in run.samples]
    total = {core: sum(load.get(core, 0) for load in loads) for core in run.summary["peak_cpu_per_core"]}
    assert max(total, key=total.get) == str(min(os.sched_getaffinity(0)))


@pytest.mark.parametrize("interval, seconds", [(0.05, 0.3), (100, 0)], ids=["sampled", "between samples"])
def test_peak_memory(tmp_path, interval, seconds):
    job = workload("hold", 250, seconds)
    summary = metered(tmp_path, job, "--memory", "1000M", interval=interval).summary
    assert summary["peak_memory_bytes"] == pytest.approx(250 * MIB, rel=0.1)
    assert summary["memory_needed_bytes"] == pytest.approx(250 * MIB, rel=0.1)
    assert summary["memory_efficiency"] == pytest.approx(0.25, rel=0.1)
    assert summary["minor_faults"] > 0


@pytest.mark.parametrize("kind", ["children", "orphans"])
def test_forked_workers_share_their_parents_memory(tmp_path, kind):
    summary = metered(tmp_path, workload("workers", 150, 4, 25, kind)).summary
    assert summary["peak_memory_bytes"] == pytest.approx(250 * MIB, rel=0.1)
    assert summary["peak_memory_anon_bytes"] == pytest.approx(250 * MIB, rel=0.1)
    assert summary["peak_rss_bytes"] > 850 * MIB


@pytest.mark.parametrize("kind", ["forks", "programs", "parts"])
def test_shared_memory_counts_once(tmp_path, kind):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as segment:
        segment.truncate(60 * MIB)
        run = metered(tmp_path, workload("sharers", segment.name, 60, kind, tmp_path / "log.ndjson"))
    # Five interpreters need 3 to 5 MiB each.
    assert 60 * MIB <= run.summary["peak_memory_anon_bytes"] <= 90 * MIB


def test_tasks_divide_the_memory_that_they_share(tmp_path):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as segment:
        segment.truncate(60 * MIB)
        logs = [tmp_path / f"log{rank}" for rank in range(2)]
        tasks = [start("--interval", 0.05, "--log", log, *workload("holder", segment.name, 60),
                       env=srun_task(rank, 2), stdin=subprocess.PIPE) for rank, log in enumerate(logs)]
        for task in tasks:
            assert task.stdout.readline() == "ready\n"
        for log in logs:
            seen = log.read_text().count("\n")
            latest = wait_for(lambda: log.read_text().split("\n")[seen + 2:-1])[-1]
            assert 30 * MIB <= json.loads(latest)["memory_anon_bytes"] <= 40 * MIB
        for task in tasks:
            finish(task)


def test_mapped_file_counts_once(tmp_path, disk):
    (disk / "input").write_bytes(bytes(100 * MIB))
    run = metered(tmp_path, workload("sharers", disk / "input", 100, "programs", tmp_path / "log.ndjson"))
    assert 100 * MIB <= run.summary["peak_memory_cache_bytes"] <= 115 * MIB


def test_process_whose_first_thread_has_ended(tmp_path):
    run = metered(tmp_path, workload("first_thread_ends", 200, tmp_path / "log.ndjson"))
    fullest = max(run.samples, key=lambda sample: sample["memory_anon_bytes"])
    assert fullest["memory_anon_bytes"] == pytest.approx(200 * MIB, rel=0.1)
    assert (fullest["processes"], fullest["threads"]) == (1, 1) and fullest["descriptors"] >= 3


def test_starting_programs_does_not_double_memory(tmp_path):
    script = ("import os, subprocess; held = b'x' * (250 << 20)\n"
              "for _ in range(30): subprocess.run('true'); os.spawnlp(os.P_WAIT, 'true', 'true')")
    summary = metered(tmp_path, [sys.executable, "-ISc", script], interval=0.01).summary
    assert summary["peak_memory_bytes"] == pytest.approx(250 * MIB, rel=0.1)


@pytest.mark.parametrize("kind", ["children", "orphans"])
def test_writes_of_200_children_count_once(tmp_path, disk, kind):
    run = metered(tmp_path, workload("writers", disk, kind), interval=0.02)
    assert run.summary["io_write_bytes"] == pytest.approx(800 * MIB, rel=0.01)
    assert run.summary["io_write_chars"] == 800 * MIB
    assert max(sample["io_write_bytes"] for sample in run.samples) <= 808 * MIB


def test_counts_processes_threads_and_descriptors(tmp_path):
    summary = metered(tmp_path, workload("crowd"), stdin=subprocess.DEVNULL).summary
    assert [summary[f"peak_{name}"] for name in ("processes", "threads", "descriptors")] == [3, 5, 39]


def test_process_with_an_awkward_name(tmp_path):
    program = tmp_path / "a) Z 1 (\n) b"
    program.symlink_to(shutil.which("sh"))
    summary = metered(tmp_path, [program, "-c", until_logged(tmp_path, '"processes":2')]).summary
    assert summary["peak_processes"] == 2


def test_own_work_and_earlier_children_are_not_the_jobs(tmp_path):
    before = ["sh", "-c", 'head -c 9000000 /dev/zero | cksum; exec "$@"', "-"]
    summary = metered(tmp_path, ["sleep", 0.3], before=before, interval=0.01).summary
    assert (summary["io_write_chars"], summary["io_write_bytes"]) == (0, 0)


def test_daemon_is_counted_but_not_waited_for(tmp_path):
    run = metered(tmp_path, ["sh", "-c", "sleep 300 >&- 2>&- & echo $!"])
    os.kill(int(run.done.stdout), 9)
    assert run.summary["processes_left"] == 1


def test_log_of_version_1_still_fits_the_schemas():
    *samples, summary = read_log(DATA / "meter/job.ndjson")
    assert (len(samples), summary["job_id"]) == (summary["samples"], "48213")


def test_manual_has_every_key():
    page = (TOP / "docs/dev/meter-log.md").read_text()
    keys = {key for validator in VALIDATORS.values() for key in validator.schema["properties"]}
    described = set(re.findall(r"`(\w+)`", page))
    assert not keys - described - {f"peak_{key}" for key in described}
