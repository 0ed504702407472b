"""The verdict on a job, and `glueq report --job` with the logs of many meters."""

import json

import pytest

from support import pages
from support.meter import METER, MIB, meter, metered, srun_task, until_logged, workload
from support.pages import JOB_LOG, by_id, charts, highest, rows, text
from support.program import assert_fails, glueq, output, write

GIB = 1024 * MIB
START = 1800000000
CGROUP = {"cpu_source": "cgroup", "memory_source": "cgroup", "cgroup_io_read_bytes": 0}


def log_of(busy=1, needed=100 * MIB, start=0, seconds=100, **more):
    """A steady run. It reads 1 MiB a second, and its node receives as much."""
    def line(kind, elapsed, **figures):
        return {"version": 1, "type": kind, "time": START + start + elapsed, "elapsed_seconds": elapsed,
                "host": "wn1", "scheduler": "slurm", "job_id": "7", "cpu_source": "processes",
                "cpu_seconds": busy * elapsed, "io_read_bytes": MIB * elapsed, "net_rx_bytes": MIB * elapsed,
                **figures, **more}

    samples = [line("sample", seconds * tenth / 10, cpu_cores=busy, memory_bytes=needed, processes=1,
                    memory_anon_bytes=needed, io_read_bytes_per_second=MIB) for tenth in range(1, 11)]
    summary = line("summary", seconds, exit_status=0, peak_cpu_cores=busy, peak_memory_bytes=needed,
                   peak_memory_anon_bytes=needed)
    return [json.dumps({key: value for key, value in record.items() if value is not None}) + "\n"
            for record in (*samples, summary)]


def task(rank, busy=1, **more):
    """One of 4 on 2 nodes, with 2 cores and 1 GiB each."""
    return log_of(busy, **{"host": f"wn{1 + rank // 2}", "nodes": 2, "step": "0", "task": rank, "tasks": 4,
                           "meter_pid": 100 + rank, "booked_cores": 2, "node_booked_cores": 4,
                           "booked_memory_bytes": GIB, "node_booked_memory_bytes": 2 * GIB, **more})


@pytest.fixture
def page(tmp_path):
    def draw(*logs):
        paths = [write(tmp_path / f"log{number}", "".join(log)) for number, log in enumerate(logs)]
        return pages.parse(output("report", "--job", *paths))
    return draw


def verdict(page):
    section = page.find(".//main")[0]
    return text(section.find("h2")), "".join(map(text, section.iter("code")))


def figures(page, *labels):
    return [{**rows(by_id(page, "use")), **rows(by_id(page, "facts"))}[label] for label in labels]


BOOKED = {"booked_cores": 8, "booked_memory_bytes": 16 * GIB, "booked_walltime_seconds": 36000}
CARDS = [{"index": index, "uuid": str(index), "mean_utilization": use} for index, use in enumerate([0.8, 0])]


@pytest.mark.parametrize("job, advice", [
    ({}, "--cpus-per-task=2 --mem=2560M --gres=gpu:1 --time=01:15:00"),
    ({"scheduler": "pbs"}, "-l select=1:ncpus=2:mem=2560mb:ngpus=1 -l walltime=01:15:00"),
    ({"scheduler": "pbs", "booked_tasks": 2},
     "-l select=1:ncpus=2:mpiprocs=2:mem=2560mb:ngpus=1 -l walltime=01:15:00"),
    ({"scheduler": "pbs", "scheduler_variant": "torque"},
     "-l nodes=1:ppn=2:gpus=1 -l mem=2560mb -l walltime=01:15:00"),
    ({"scheduler": "lsf"}, "-n 2 -M 2560MB -R 'rusage[mem=2560MB/host]' -gpu num=1 -W 01:15"),
    ({"scheduler": "sge", "parallel_environment": "<pe>"},
     "-pe <pe> 2 -l mem_free=1280M -l gpu=1 -l h_rt=01:15:00"),
    ({"scheduler": "condor"},
     "request_cpus = 2, request_memory = 2560MB, request_gpus = 1, allowed_execute_duration = 4500"),
    ({"scheduler": "condor", "walltime_attribute": "MaxRuntime"},
     "request_cpus = 2, request_memory = 2560MB, request_gpus = 1, +MaxRuntime = 4500"),
    ({"scheduler": "condor", "walltime_attribute": "AllowedJobDuration"},
     "request_cpus = 2, request_memory = 2560MB, request_gpus = 1, allowed_job_duration = 4500"),
    ({"scheduler": None}, "2 cores, 2560 MiB, 1 GPU, 1h 15m"),
])
def test_advice_is_in_the_schedulers_own_options(page, job, advice):
    """2 cores, 2 GiB and an hour were needed. Memory and time get a quarter more."""
    assert verdict(page(log_of(2, 2 * GIB, seconds=3600, gpus=CARDS, **BOOKED, **job))) == (
        "Cores over-booked; memory over-booked; GPUs over-booked; time over-booked", advice)


WELL = {"busy": 7.5, "needed": 12 * GIB, "seconds": 27000, **BOOKED}


@pytest.mark.parametrize("change, fits, advice", [
    ({}, "well well well", ""),
    ({"busy": 11.6}, "under well well", "--cpus-per-task=12 --mem=16G"),
    ({"busy": 1, "booked_tasks": 8}, "over well well", "--ntasks=1 --mem=16G"),
    ({"busy": 0.1, "booked_cores": 1}, "well well well", ""),
    ({"busy": 2, "peak_cpu_cores": 4}, "over well well", "--cpus-per-task=2 --mem=16G --time=19:00:00"),
    ({"needed": 16 * GIB}, "well under well", "--mem=20G"),
    ({"peak_memory_bytes": 16 * GIB}, "well well well", ""),
    ({"seconds": 35700}, "well well under", "--time=12:30:00"),
    ({"exit_status": 137, "exit_reason": "out_of_memory", "busy": 1}, "over under well", "--mem=32G"),
    ({"exit_status": 143, "exit_reason": "walltime", "seconds": 36000}, "well well under", "--time=20:00:00"),
    ({"exit_status": 1, "busy": 1, "needed": GIB, "seconds": 60}, "over over", ""),
    ({"misses_tasks": True, "busy": 0, "needed": MIB}, "well", ""),
    ({"gpus": CARDS[1:]}, "well well over well", "no --gres or --gpus"),
    ({"gpus": [{**CARDS[1], "mean_utilization": 0.01, "peak_utilization": 0.9}]}, "well well over well", ""),
    ({"nodes": 2, "busy": 1}, "over well well", ""),
])
def test_what_is_judged_and_advised(page, change, fits, advice):
    headline, options = verdict(page(log_of(**{**WELL, **change})))
    assert [part.split()[1].split("-")[0] for part in headline.split("; ")] == fits.split()
    assert options == advice


def test_log_of_version_1_gets_a_verdict(page):
    assert verdict(page([JOB_LOG.read_text()]))[0].startswith("Cores over-booked; memory over-booked")


def test_closing_lines_open_with_the_pages_verdict(tmp_path):
    env = {"SLURM_JOB_ID": 1, "SLURM_CPUS_ON_NODE": 4, "SLURM_MEM_PER_NODE": 4000}
    run = metered(tmp_path, workload("hold", 250, 0.3), "--walltime", "2h", env=env)
    expected = ("cores over-booked; memory over-booked; time over-booked",
                "--cpus-per-task=1 --mem=384M --time=00:05:00")
    assert [line for line in run.done.stderr.splitlines() if "warning" not in line][:2] == [
        f"glueq-meter: verdict: {expected[0]}", f"glueq-meter: next time: {expected[1]}"]
    page = pages.parse(output("report", "--job", tmp_path / "log.ndjson"))
    assert verdict(page) == (expected[0].capitalize(), expected[1])


def test_one_task_gives_no_advice_for_all():
    said = meter("--walltime", "2h", "true", env=srun_task(0)).stderr
    assert "verdict on task 0: " in said and "next time" not in said and "glueq report --job" in said


def test_tasks_that_the_meter_cannot_see_are_not_taken_for_idle_cores(tmp_path):
    srun = write(tmp_path / "srun", f"#!/bin/sh\n{until_logged(tmp_path, 'misses_tasks')}; sleep 0.2\n")
    srun.chmod(0o755)
    said = metered(tmp_path, [srun], env={"SLURM_JOB_ID": 1, "SLURM_CPUS_ON_NODE": 4}).done.stderr
    assert "over-booked" not in said and "next time" not in said and "srun glueq-meter" in said


def test_tasks_add_up_and_show_their_imbalance(page):
    drawn = page(task(3, 0.25), task(0, 1, needed=700 * MIB), task(2, 0.25), task(1, 0.5))
    assert "4 tasks on 2 nodes" in text(drawn.find(".//header"))
    assert figures(drawn, "CPU time", "Cores booked", "Without the page cache", "Memory booked",
                   "Read from disk", "Received by the nodes") == [
        "3m 20s", "8", "800 MiB", "2.0 GiB", "400 MiB", "200 MiB"]
    assert highest(charts(drawn)["CPU"]) == pytest.approx({"Busy": 2, "Booked": 8}, abs=0.03)
    assert highest(charts(drawn)["Memory"])["Anonymous"] == pytest.approx(1000 / 1024, rel=0.02)
    cpu, memory, elapsed = by_id(drawn, "tasks")[1]
    assert [text(card.find("p/b")) for card in (cpu, memory, elapsed)] == ["2.00×", "2.80×", "1.00×"]
    assert list(rows(cpu).items())[:2] == [("Task 0 on wn1", "1m 40s"), ("Task 1 on wn1", "50s")]
    assert verdict(drawn)[1] == "--cpus-per-task=1 --mem=1G --time=00:05:00"
    assert "unevenly" in text(by_id(drawn, "verdict"))


# Meters on one node, and the CPU seconds, peak MiB and MiB read that they come to.
OVERLAPS = {
    "one cgroup": ([log_of(4, meter_pid=1, **CGROUP), log_of(4, meter_pid=2, **CGROUP)], 400, 100, 100),
    "one cgroup, first release": ([log_of(4, **CGROUP), log_of(4, start=1, seconds=99, **CGROUP)],
                                  400, 100, 100),
    "one cgroup, overlapping": ([log_of(4, **CGROUP), log_of(4, start=50, **CGROUP)], 600, 100, 150),
    "one after the other": ([log_of(4, **CGROUP), log_of(2, start=100.5, **CGROUP)], 600, 100, 200),
    "job around its tasks": ([log_of(2, 200 * MIB, **CGROUP), task(0, **CGROUP), task(1)], 200, 200, 100),
    "tasks' own cgroups": ([task(0, **CGROUP), task(1, **CGROUP)], 200, 200, 200),
    "two in one task": ([task(0, **CGROUP), task(0, meter_pid=5, **CGROUP)], 100, 100, 100),
    "side by side": ([log_of(meter_pid=1), log_of(meter_pid=2)], 200, 200, 200),
    "inside another": ([log_of(2, 200 * MIB, meter_pid=1), task(0, outer_meter_pid=1),
                        task(1, outer_meter_pid=1)], 200, 200, 100),
    "log and summary": ([task(0)[-1:], task(0), task(0)], 100, 100, 100),
    "summaries": ([task(0)[-1:], task(1)[-1:]], 200, 200, 200),
    "one file": ([[line for pair in zip(task(0), task(1)) for line in pair]], 200, 200, 200),
}


@pytest.mark.parametrize("case", OVERLAPS)
def test_what_two_meters_saw_counts_once(page, case):
    logs, cpu_s, peak, read = OVERLAPS[case]
    assert figures(page(*logs), "CPU time", "Peak", "Read from disk") == [
        f"{cpu_s // 60}m {cpu_s % 60}s".removesuffix(" 0s"), f"{peak} MiB", f"{read} MiB"]


def test_needs_that_fell_between_samples_add_up(page):
    drawn = page(task(0, memory_needed_bytes=400 * MIB), task(1, memory_needed_bytes=300 * MIB))
    assert figures(drawn, "Without the page cache", "Peak") == ["700 MiB", "700 MiB"]


def test_tasks_on_one_card_count_it_once(page):
    def card(uuid, use):
        return [{"index": 0, "uuid": uuid, "name": "A100", "utilization": use}]

    drawn = page(*(task(rank, gpus=card(uuid, use)) for rank, (uuid, use) in
                   enumerate([("a", 0.9), ("a", 0.9), ("b", 0.6), ("c", 0)])))
    assert sorted(highest(charts(drawn)["GPU use"]).values()) == pytest.approx([0, 60, 90], abs=0.5)
    assert "2 of 3 used, 50% busy" in text(by_id(drawn, "verdict"))


def test_missing_tasks_are_not_taken_for_idle_cores(page):
    drawn = page(task(0, 2), task(2, 2))
    assert "2 of 4 tasks" in text(drawn) and figures(drawn, "Cores booked") == ["4"]
    assert verdict(drawn) == ("Cores well booked; memory over-booked", "")


def test_the_worst_end_is_the_jobs(page):
    drawn = page(task(0, exit_status=143), task(1, exit_status=137, exit_reason="out_of_memory"), task(2))
    assert text(drawn.find(".//span[@class='pill bad']")) == "Out of memory in task 1"


def test_many_tasks_give_a_short_page(page):
    drawn = page([line for rank in range(200) for line in task(rank, 1 + rank / 200, tasks=200, nodes=100)])
    listed = list(rows(by_id(drawn, "tasks")[1][0]))
    assert (len(listed), listed[0], listed[-1]) == (17, "Task 199 on wn100", "Task 0 on wn1")


def test_meter_inside_a_real_one(tmp_path):
    inner = [METER, "--summary", tmp_path / "inner", *workload("burners", 2, 0.2, "children")]
    outer = metered(tmp_path, inner).summary
    page = pages.parse(output("report", "--job", tmp_path / "inner", tmp_path / "log.ndjson"))
    assert figures(page, "CPU time") == [f"{outer['cpu_seconds']:.2g}s"]


def test_wrong_logs_are_refused(tmp_path):
    first, other = (write(tmp_path / job, "".join(log_of(job_id=job))) for job in "78")
    assert_fails(glueq("report", "--job", first, other), "different jobs", "'7'", "'8'")
    assert_fails(glueq("report", "--job", first, tmp_path / "absent"), "absent")
    assert_fails(glueq("report", "--job", first, other, "--output", other), "the log", status=2)
    assert_fails(glueq("report", first), "--job", status=2)
