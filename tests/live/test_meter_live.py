"""glueq-meter in a real Slurm, in real cgroups, and against its real deadlines."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support import pages
from support.labs import lab
from support.meter import (MIB, checked, children, finish, metered, read_log, start, wait_for, warnings,
                           workload)
from support.program import BUILD, DATA, output, write

JOB_ID = 4242
SCENARIO = """node wn001 8; node wn002 4; node wn003 4
queue short 3600 "wn001" Default=YES; queue wide 3600 "wn002 wn003"; boot
"""


@pytest.fixture(scope="module")
def slurm():
    with lab("slurm") as made:
        made.control("load", write(made.directory / "scenario", SCENARIO))
        (made.directory / "out").mkdir()
        (made.directory / "out").chmod(0o777)
        yield made


def submit(slurm, name, booking, words):
    """An unprivileged job. Returns its id and the stem of its files."""
    stem = slurm.directory / "out" / name
    script = f"exec {slurm.directory}/glueq-meter --log {stem}.log --summary {stem}.json {words}"
    done = slurm.run("sbatch", "--parsable", "-o", f"{stem}.out", *booking.split(), "--wrap", script,
                     user="atlas001")
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), stem


def outcome(slurm, job):
    """Slurm's state and exit code for a job, once it has ended."""
    def ended():
        state = slurm.run("squeue", "-h", "-t", "all", "-j", job, "-o", "%T").stdout.strip()
        return state not in ("PENDING", "RUNNING", "COMPLETING") and state
    state = wait_for(ended, seconds=150, pause=0.5)
    return state, slurm.run("scontrol", "show", "job", job).stdout.split("ExitCode=")[1].split()[0]


@pytest.fixture(scope="module", autouse=True)
def overrunning(slurm):
    """Slurm's shortest limit is a minute, so this job runs during the other tests."""
    return submit(slurm, "overrun", "-t 1", "--walltime 1m -- sleep 600")


@pytest.mark.parametrize("memory, mebibytes", [("--mem=700", 700), ("--mem-per-cpu=200", 600)])
def test_slurm_job_reads_its_booking(slurm, memory, mebibytes):
    command = "sh -c 'timeout 300 yes >/dev/null & echo $! >$0; wait; exit 3'"
    pid_file = slurm.directory / f"out/pid{mebibytes}"
    job, stem = submit(slurm, f"booked{mebibytes}", f"-c 3 -t 5 {memory}", f"-- {command} {pid_file}")
    log = stem.with_suffix(".log")
    wait_for(lambda: log.exists() and log.read_text().count('"processes":3') >= 3)
    slurm.run("sh", "-c", f"kill $(cat {pid_file})")
    assert outcome(slurm, job) == ("FAILED", "3:0")
    *samples, summary = read_log(log)
    for record in *samples, summary:
        assert [record[key] for key in ("scheduler", "job_id", "queue", "nodes", "node_list")] == [
            "slurm", job, "short", 1, "wn001"]
        assert (record["booked_cores"], record["booked_memory_bytes"]) == (3, mebibytes * MIB)
    assert summary["peak_processes"] == 3 and 0 < summary["cpu_efficiency"] < 0.4
    assert summary["io_write_chars"] > MIB
    assert f"job {job}: exit status 3" in stem.with_suffix(".out").read_text()


def test_cancelled_slurm_job_gets_one_sigterm(slurm):
    counter = write(slurm.directory / "counter", "trap 'echo TERM; told=yes' TERM\necho ready\n"
                    "until [ $told ]; do sleep 0.5 & wait; done\n"
                    "for step in 1 2 3 4 5 6; do sleep 0.5 & wait; done\n")
    job, stem = submit(slurm, "cancelled", "-t 5", f"-- sh {counter}")
    out = stem.with_suffix(".out")
    wait_for(lambda: out.exists() and "ready" in out.read_text())
    slurm.run("scancel", job)
    assert outcome(slurm, job)[0] == "CANCELLED"
    assert out.read_text().splitlines().count("TERM") == 1
    assert not checked(stem.with_suffix(".json").read_text())["partial"]


def test_step_over_two_nodes(slurm):
    """Task N burns N + 1 quarters of a second, and holds as many times 50 MiB."""
    out = slurm.directory / "out"
    shutil.copy(DATA / "meter/workloads.py", slurm.directory)
    script = write(slurm.directory / "task", f"exec {sys.executable} -IS {slurm.directory}/workloads.py "
                   f"rank $((SLURM_PROCID + 1)) {out}/arrived 4\n")
    job, stem = submit(slurm, "wide", "-p wide -N 2 -n 4 -c 2 -t 30 --mem=2000",
                       f"--interval 0.1 -- srun -c 2 {slurm.directory}/glueq-meter --interval 0.1 "
                       f"--log {out}/task.%j.%s.%t.%h --summary {out}/same.json -- sh {script}")
    assert outcome(slurm, job) == ("COMPLETED", "0:0")
    logs = sorted(out.glob("task.*"))
    assert [log.name for log in logs] == [f"task.{job}.0.{rank}.wn00{2 + rank // 2}" for rank in range(4)]
    assert sorted(checked(path.read_text())["task"] for path in out.glob("same*.json")) == [0, 1, 2, 3]
    summaries = [read_log(log)[-1] for log in logs]
    for size, summary in enumerate(summaries, 1):
        assert (summary["booked_cores"], summary["booked_memory_bytes"]) == (2, 1000 * MIB)
        assert summary["cpu_seconds"] == pytest.approx(size / 4, abs=0.15)
        assert summary["memory_needed_bytes"] == pytest.approx(size * 50 * MIB, abs=10 * MIB)
    assert "the job's tasks ran outside the meter" in stem.with_suffix(".out").read_text()

    page = pages.parse(output("report", "--job", stem.with_suffix(".log"), *logs, *out.glob("same*.json")))
    use = pages.rows(pages.by_id(page, "use"))
    assert "4 tasks on 2 nodes" in pages.text(page) and use["Cores booked"] == "8"
    assert float(use["CPU time"].removesuffix("s")) == pytest.approx(2.5, abs=0.5)
    assert float(use["Without the page cache"].removesuffix(" MiB")) == pytest.approx(350, abs=20)
    assert list(pages.rows(pages.by_id(page, "tasks")[1][0]))[0] == "Task 3 on wn003"
    advice = pages.text(page.find(".//code")).split()
    assert {"--cpus-per-task=1", "--mem=512M"} <= set(advice)
    booking = "-p wide -N 2 -n 4 -c 2 -t 30 --mem=2000".split()
    assert slurm.run("sbatch", "--test-only", *booking, *advice, "--wrap", "true").returncode == 0


def own_cgroup(controller):
    """The directory of this process's cgroup for a v1 controller, or with "" for v2."""
    path = next(path for _, names, path in
                (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
                if controller in names.split(","))
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        fields = line.split()
        if controller in fields[-1].split(",") if controller else fields[-3] == "cgroup2":
            return Path(fields[4]) / Path(path).relative_to(fields[3])
    raise LookupError(f"no cgroup hierarchy for '{controller}' is mounted")


class Groups:
    """Cgroups as Slurm names them, beneath this process's own. No other cgroup is written to."""

    def __init__(self):
        self.made, self.leaves = [], []

    def add(self, controller, job=f"job_{JOB_ID}"):
        """Returns the job's directory."""
        directory = own_cgroup(controller)
        for name in f"glueq-test-{os.getpid()}", job, "step_batch":
            directory /= name
            directory.mkdir()
            self.made.append(directory)
        self.leaves.append(directory)
        return directory.parent

    def metered(self, directory, command):
        def enter():
            for leaf in self.leaves:
                write(leaf / "cgroup.procs", "0")
        return metered(directory, command, interval=0.5, env={"SLURM_JOB_ID": JOB_ID}, preexec_fn=enter)


@pytest.fixture
def groups():
    made = Groups()
    yield made
    for directory in reversed(made.made):
        wait_for(lambda: not (directory / "cgroup.procs").read_text())
        directory.rmdir()


@pytest.mark.parametrize("controller", ["cpuacct", ""], ids=["v1", "v2"])
def test_real_cgroup_cpu_time(tmp_path, groups, controller):
    groups.add(controller)
    run = groups.metered(tmp_path, ["bash", "-c", '"$@"; times', "-", *workload("burners", 10, 0.2, "plain")])
    kernel = sum(float(word.removeprefix("0m").removesuffix("s")) for word in run.done.stdout.split())
    assert run.summary["cpu_source"] == "cgroup"
    assert run.summary["cpu_seconds"] == pytest.approx(kernel, rel=0.03)


def test_real_cgroup_peak_memory_beside_a_foreign_controller(tmp_path, groups):
    write(groups.add("memory") / "memory.limit_in_bytes", "1000M")
    groups.add("blkio", job=f"job_{JOB_ID}0")
    run = groups.metered(tmp_path, workload("hold", 250, 0))
    assert run.summary["peak_memory_source"] == "cgroup"
    assert run.summary["peak_memory_bytes"] == pytest.approx(250 * MIB, rel=0.1)
    assert run.summary["booked_memory_bytes"] == 1000 * MIB
    assert "cgroup_io_write_bytes" not in run.summary and "blkio (not this job's)" in run.done.stderr


def test_real_cgroup_writes_and_page_cache(tmp_path, groups):
    groups.add("memory")
    groups.add("blkio")
    with tempfile.TemporaryDirectory(dir=BUILD) as disk:
        # The kernel may bring memory.stat up to date only every 2 s.
        job = ["sh", "-c", '"$@"; sleep 3', "-", *workload("writers", disk, "orphans")]
        summary = groups.metered(tmp_path, job).summary
    assert "cgroup_io_write_bytes" in summary
    assert summary["io_write_bytes"] == pytest.approx(800 * MIB, rel=0.01)
    assert summary["peak_memory_anon_bytes"] < 250 * MIB < summary["peak_memory_cache_bytes"]


def test_real_out_of_memory(tmp_path, groups):
    job = groups.add("memory")
    for limit in "memory.limit_in_bytes", "memory.memsw.limit_in_bytes":
        if (job / limit).exists():
            write(job / limit, "100M")
    run = groups.metered(tmp_path, workload("hold", 300, 0))
    assert run.done.returncode == -signal.SIGKILL
    assert (run.summary["exit_reason"], run.summary["cgroup_oom_kills"]) == ("out_of_memory", 1)
    assert "out of memory" in run.done.stderr


def on_small_disk(directory, size, *words):
    setup = f'mount -t tmpfs -o size={size} tmpfs {directory} && cd {directory} && exec "$@"'
    return finish(start("--interval", 0.01, "--log", "log", "--summary", "summary", *words,
                        before=["unshare", "-m", "sh", "-c", setup, "-"]))


def test_full_disk(tmp_path):
    done = on_small_disk(tmp_path, "8k", "sh", "-c", "head -c 8k /dev/zero >fill; sleep 1; exit 7")
    assert done.returncode == 7
    log, summary, room = sorted(warnings(done.stderr))
    assert "log: No space left" in log and "summary: No space left" in summary and "little room" in room


def test_log_leaves_the_disk_to_the_job(tmp_path):
    job = """until grep -qE '"samples":[0-9]{3}[0-9]*,' summary && [ $(stat -c %s log) -gt 5000 ]; do
    sleep 0.1; done; head -c 360k /dev/zero >result"""
    done = on_small_disk(tmp_path, "400k", "sh", "-c", job)
    assert done.returncode == 0, done.stderr
    assert ["little room" in line for line in warnings(done.stderr)] == [True]


def test_hung_qstat_is_given_up(tmp_path):
    write(tmp_path / "qstat", "#!/bin/sh\nexec /bin/sleep 600\n").chmod(0o755)
    run = metered(tmp_path, ["/bin/true"], env={"PATH": tmp_path, "PBS_JOBID": "5.srv", "NCPUS": 2})
    assert "qstat does not answer" in run.done.stderr and run.summary["booked_cores"] == 2


def test_stuck_sampler_is_given_up():
    process = start("sh", "-c", "echo ready; read line; exit 7", stdin=subprocess.PIPE)
    process.stdout.readline()
    os.kill(children(process.pid)["glueq-sampler"], signal.SIGSTOP)
    done = finish(process, "\n")
    assert done.returncode == 7 and "sampling is stuck" in done.stderr


def test_hung_nvidia_smi_is_killed_and_tried_again(tmp_path):
    write(tmp_path / "nvidia-smi", f"#!/bin/sh\necho $$ >>{tmp_path}/runs\nexec sleep 600\n").chmod(0o755)
    runs = write(tmp_path / "runs", "")
    job = f"until [ $(wc -l <{runs}) = 2 ]; do sleep 0.5; done; ! test -e /proc/$(head -1 {runs})"
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": 0}
    done = metered(tmp_path, ["sh", "-c", job], env=env, interval=0.5).done
    assert done.returncode == 0 and "nvidia-smi does not answer" in done.stderr


def test_slurm_job_that_overruns_ends_by_walltime(slurm, overrunning):
    job, stem = overrunning
    assert outcome(slurm, job)[0] == "TIMEOUT"
    summary = checked(stem.with_suffix(".json").read_text())
    assert (summary["exit_reason"], summary["signal"]) == ("walltime", signal.SIGTERM)
