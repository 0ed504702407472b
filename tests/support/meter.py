"""Runs glueq-meter, and checks all that it writes against the schemas."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass

import jsonschema

from support.program import BUILD, DATA, TOP, write

METER = BUILD / "glueq-meter"
MIB = 1 << 20
VALIDATORS = {
    kind: jsonschema.Draft7Validator(json.loads((TOP / f"schema/meter-{kind}.json").read_text()))
    for kind in ("sample", "summary")
}


def environment(**variables):
    """Free of any scheduler that runs these tests, and with no GPU unless the test gives one.
    qstat is a stand-in."""
    kept = {name: value for name, value in os.environ.items() if name == "PATH" or "SAN_OPTIONS" in name}
    kept["PATH"] = f"{DATA / 'meter/pbs'}:{kept['PATH']}"
    wanted = {**kept, "CUDA_VISIBLE_DEVICES": "", **variables}
    return {name: str(value) for name, value in wanted.items() if value is not None}


def with_files(directory, variables):
    """A value that ends in a newline is the text of the file that the variable names."""
    return {name: write(directory / name, value) if str(value).endswith("\n") else value
            for name, value in variables.items()}


def srun_task(rank, count=4, **more):
    """The variables of a task in a step on one node, of one core and 500 MiB for each."""
    return {"SLURM_JOB_ID": 123, "SLURM_STEP_ID": 0, "SLURM_PROCID": rank, "SLURM_LOCALID": rank,
            "SLURM_NODEID": 0, "SLURM_JOB_NUM_NODES": 1, "SLURM_STEP_NUM_TASKS": count,
            "SLURM_STEP_TASKS_PER_NODE": count, "SLURM_CPUS_ON_NODE": count, "SLURM_MEM_PER_CPU": 500, **more}


def workload(*words):
    return [sys.executable, "-IS", DATA / "meter/workloads.py", *words]


def checked(line):
    record = json.loads(line)
    VALIDATORS[record["type"]].validate(record)
    return record


def read_log(path):
    return [checked(line) for line in path.read_text(encoding="utf-8").splitlines()]


def start(*words, env=None, before=(), **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    command = [str(word) for word in (*before, METER, *words)]
    return subprocess.Popen(command, env=environment(**env or {}), **{**streams, **options})


def finish(process, stdin=None):
    try:
        stdout, stderr = process.communicate(stdin, timeout=120)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def meter(*words, **options):
    return finish(start(*words, **options))


def warnings(stderr):
    """All but the one about cgroups, which every run outside a job has."""
    return [line for line in stderr.splitlines() if "warning:" in line and "stand in" not in line]


@dataclass
class Run:
    done: subprocess.CompletedProcess
    samples: list
    summary: dict


def metered(directory, command, *flags, interval=0.05, **options):
    log, summary = directory / "log.ndjson", directory / "summary.json"
    flags = ("--interval", interval, "--log", log, "--summary", summary, *flags)
    done = meter(*flags, "--", *command, **options)
    *samples, last = read_log(log)
    assert last == json.loads(summary.read_text(encoding="utf-8")), done.stderr
    assert (last["partial"], last["samples"]) == (False, len(samples))
    assert "sampling" not in done.stderr
    return Run(done, samples, last)


def until_logged(directory, text):
    """Shell code for a job that lasts until a sample holds this text."""
    return f"until grep -qsF '{text}' {directory}/log.ndjson; do sleep 0.02; done"


def wait_for(condition, seconds=60, pause=0.01):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(pause)
    return result


def child_ids(pid):
    """{id: name} of a process's children."""
    found = {}
    for entry in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{entry}/stat", errors="replace") as file:
                head, _, tail = file.read().rpartition(")")
        except OSError:
            continue
        if tail and int(tail.split()[1]) == pid:
            found[int(entry)] = head.partition("(")[2]
    return found


def children(pid):
    return {name: child for child, name in child_ids(pid).items()}
