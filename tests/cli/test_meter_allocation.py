"""The job and its booking, from each scheduler's environment."""

import socket
import time

import pytest

from support.meter import MIB, meter, metered, srun_task, warnings, with_files
from support.program import DATA, write

HERE = socket.gethostname().split(".")[0]
KEYS = ("scheduler", "job_id", "queue", "nodes", "node_list", "booked_cores", "booked_memory_bytes",
        "booked_gpus", "booked_walltime_seconds")
SLURM = {"SLURM_JOB_ID": 9, "SLURM_JOB_PARTITION": "long", "SLURM_CPUS_ON_NODE": 4}
JOB_AD = """AllowedExecuteDuration = 7200
AutoClusterId = 3
ClusterId = 88
ProcId = 0
RequestCpus = 2.0
RequestMemory = ifthenelse(MemoryUsage =!= undefined,MemoryUsage,1)
"""

CASES = {
    "none": ({"JOB_ID": "of some other software"}, [None] * 9),
    "slurm": (
        {**SLURM, "SLURM_JOB_NUM_NODES": 2, "SLURM_JOB_NODELIST": "wn[01-02]", "SLURM_MEM_PER_CPU": 500,
         "SLURM_GPUS_ON_NODE": 1, "SLURM_JOB_START_TIME": 1700000000, "SLURM_JOB_END_TIME": 1700003600,
         "PBS_JOBID": 9},
        ["slurm", "9", "long", 2, "wn[01-02]", 4, 2000 * MIB, 1, 3600]),
    "slurm, by node": ({**SLURM, "SLURM_MEM_PER_NODE": 300},
                       ["slurm", "9", "long", None, None, 4, 300 * MIB, None, None]),
    "slurm, nonsense": ({**SLURM, "SLURM_MEM_PER_NODE": 0, "SLURM_CPUS_ON_NODE": "4x",
                         "SLURM_JOB_NODELIST": "n," * 600},
                        ["slurm", "9", "long", None, None, None, None, None, None]),
    "openpbs": ({"PBS_JOBID": "5[2].srv", "PBS_QUEUE": "workq", "NCPUS": 8, "PBS_NODEFILE": "alias\n"},
                ["pbs", "5[2].srv", "workq", 1, "alias", 8, None, None, None]),
    "torque": ({"PBS_JOBID": "5.srv", "PBS_QUEUE": "batch", "PBS_WALLTIME": 600, "PBS_NCPUS": 5,
                "PBS_NODEFILE": "other\n" * 3 + f"{HERE}.example.org\n" * 2},
               ["pbs", "5.srv", "batch", 2, f"other,{HERE}.example.org", 2, None, None, 600]),
    "pbs, site's totals": ({"PBS_JOBID": "5.srv", "PBS_NCPUS": 48, "PBS_VMEM": 1 << 33, "PBS_NGPUS": 4},
                           ["pbs", "5.srv", None, None, None, 48, 1 << 33, 4, None]),
    "lsf": ({"LSB_JOBID": 7, "LSB_JOBINDEX": 3, "LSB_QUEUE": "normal", "LSB_DJOB_NUMPROC": 10,
             "LSB_MCPU_HOSTS": f"other 4 {HERE} 6 "},
            ["lsf", "7[3]", "normal", 2, f"other,{HERE}", 6, None, None, None]),
    "lsf, serial": ({"LSB_JOBID": 7, "LSB_JOBINDEX": 0, "LSB_DJOB_NUMPROC": 1},
                    ["lsf", "7", None, None, None, 1, None, None, None]),
    "sge": ({"JOB_ID": 6, "SGE_TASK_ID": 2, "QUEUE": "all.q", "NSLOTS": 12, "NHOSTS": 2,
             "PE_HOSTFILE": f"{HERE} 4 all.q@{HERE} UNDEFINED\nother 8 all.q@other UNDEFINED\n"},
            ["sge", "6.2", "all.q", 2, f"{HERE},other", 4, None, None, None]),
    "sge, serial": ({"JOB_ID": 6, "SGE_TASK_ID": "undefined", "NSLOTS": 1, "NHOSTS": 1},
                    ["sge", "6", None, 1, None, 1, None, None, None]),
    "condor": ({"_CONDOR_JOB_AD": JOB_AD}, ["condor", "88.0", "condor", 1, None, 2, None, None, 7200]),
    "condor, in a pilot": (
        {**SLURM, "_CONDOR_JOB_AD": JOB_AD,
         "_CONDOR_MACHINE_AD": 'TotalCpus = 64.0\nCpus = 3\nMemory = 2048\nName = "slot1_2@wn"\n'},
        ["condor", "88.0", "condor", 1, None, 3, 2048 * MIB, None, 7200]),
}


@pytest.mark.parametrize("case", CASES)
def test_every_line_has_the_booking(tmp_path, case):
    variables, expected = CASES[case]
    run = metered(tmp_path, ["true"], "--sysroot", tmp_path, env=with_files(tmp_path, variables))
    for record in *run.samples, run.summary:
        assert [record.get(key) for key in KEYS] == expected


@pytest.mark.parametrize("attribute", ["AllowedExecuteDuration", "AllowedJobDuration", "MaxRuntime"])
def test_the_log_names_the_attribute_that_books_htcondors_time(tmp_path, attribute):
    (tmp_path / "ad").write_text(f"ClusterId = 88\n{attribute} = 600\n")
    run = metered(tmp_path, ["true"], "--sysroot", tmp_path, env={"_CONDOR_JOB_AD": str(tmp_path / "ad")})
    assert (run.summary["walltime_attribute"], run.summary["booked_walltime_seconds"]) == (attribute, 600)


def qstat(**attributes):
    rows = "".join(f"    {name.replace('__', '.')} = {value}\n" for name, value in attributes.items())
    return f"Job Id: 5.srv\n    Job_Name = exec_vnode = (x:ncpus=99)\n{rows}\n"


def pbs_job(directory, answer, **variables):
    env = with_files(directory, {"PBS_JOBID": "5.srv", "QSTAT_ANSWER": answer, **variables})
    return metered(directory, ["true"], "--sysroot", directory, env=env)


GIB = 1024 * MIB
HOUR = {"Resource_List__walltime": "01:00:00"}
# What qstat says, the environment, and the cores, memory, GPUs and wall time on this node.
PBS_JOBS = {
    "4 cores, 2 ranks": (qstat(exec_host="wn/0*4", exec_vnode="(wn:ncpus=4:mem=2097152kb)", **HOUR),
                         {"NCPUS": 2, "PBS_NODEFILE": "wn\nwn\n"}, [4, 2 * GIB, None, 3600]),
    "4 cores, 1 thread": (qstat(exec_host="wn/0*4", exec_vnode="(wn:ncpus=4:ngpus=2)"),
                          {"NCPUS": 1, "PBS_NODEFILE": "wn\n"}, [4, None, 2, None]),
    "2 chunks": (qstat(exec_host="wn/0*2+wn/1*2", exec_vnode="(wn:ncpus=2:mem=1gb)+(wn:ncpus=2:mem=1gb)"),
                 {"NCPUS": 2, "PBS_NODEFILE": "wn\nwn\n"}, [4, 2 * GIB, None, None]),
    "2 nodes, vnodes, folded": (
        qstat(exec_host=f"other/0*8+{HERE}/0*6", Resource_List__mem="11gb",
              Resource_List__walltime="100:00:00",
              exec_vnode="(other:ncpus=8:mem=8gb)+(socket0:ncpus=4:mem=2gb+socket1:ncp\n\tus=2:mem=1gb)"),
        {"NCPUS": 8, "PBS_NODEFILE": f"other\n{HERE}.example.org\n"}, [6, 3 * GIB, None, 360000]),
    "torque, mem": (qstat(exec_host="wn/0-1", Resource_List__mem="3gb", **HOUR),
                    {"PBS_NUM_PPN": 2, "PBS_NODEFILE": "wn\nwn\n"}, [2, 3 * GIB, None, 3600]),
    "torque, pmem": (qstat(exec_host=f"{HERE}/0-1+other/0", Resource_List__pmem="1gb"),
                     {"PBS_NUM_PPN": 2, "PBS_NODEFILE": f"{HERE}\n{HERE}\nother\n"},
                     [2, 2 * GIB, None, None]),
    "rank of mpirun": (qstat(exec_host="wn/0*4", exec_vnode="(wn:ncpus=4:mem=2gb)", **HOUR),
                       {"PMI_RANK": 1, "PMI_SIZE": 2, "MPI_LOCALNRANKS": 2}, [2, GIB, None, 3600]),
}


@pytest.mark.parametrize("case", PBS_JOBS)
def test_pbs_booking_comes_from_qstat(tmp_path, case):
    answer, variables, expected = PBS_JOBS[case]
    run = pbs_job(tmp_path, answer, **variables)
    for record in *run.samples, run.summary:
        assert [record.get(key) for key in KEYS[5:]] == expected
    assert not warnings(run.done.stderr)


def test_pbs_job_on_two_nodes_without_a_node_file(tmp_path):
    run = pbs_job(tmp_path, PBS_JOBS["2 nodes, vnodes, folded"][0])
    assert (run.summary["nodes"], run.summary["booked_cores"]) == (2, 6)
    assert "select=" not in run.done.stderr


def test_answer_of_a_real_openpbs(tmp_path):
    """The job was submitted with select=1:ncpus=4 and an hour."""
    answer = (DATA / "pbs/openpbs-vnodes/qstat_f_t_w.out").read_text().split("\n\n")[0] + "\n"
    summary = pbs_job(tmp_path, answer, NCPUS=1).summary
    assert [summary.get(key) for key in KEYS[5:]] == [4, None, None, 3600]


def test_pbs_job_that_started_before_the_meter(tmp_path):
    start = int(time.time()) - 3000
    answer = qstat(exec_host="wn/0", stime=time.asctime(time.gmtime(start)), **HOUR)
    run = pbs_job(tmp_path, answer, TZ="UTC")
    assert run.summary["job_start_time"] == start
    assert "time well booked" in run.done.stderr and "most of the job ran before" in run.done.stderr


def test_without_qstat_unclear_cores_are_unknown(tmp_path):
    run = pbs_job(tmp_path, "qstat: cannot connect to server\n", NCPUS=2, PBS_NODEFILE="wn\nwn\n")
    assert "booked_cores" not in run.summary
    assert ["cannot connect to server" in line for line in warnings(run.done.stderr)] == [True]
    assert "qstat is not on PATH" in meter("--check", env={"PBS_JOBID": "5.srv", "PATH": tmp_path}).stderr


def test_job_starts_before_qstat_answers(tmp_path):
    started = tmp_path / "started"
    script = f"#!/bin/sh\nuntil [ -e {started} ]; do /bin/sleep 0.02; done\necho 'exec_vnode = (a:ncpus=4)'"
    write(tmp_path / "qstat", script).chmod(0o755)
    run = metered(tmp_path, ["/bin/sh", "-c", f": >{started}"], env={"PBS_JOBID": "5.srv", "PATH": tmp_path})
    assert run.summary["booked_cores"] == 4


TASK_KEYS = ("step", "task", "tasks", "booked_cores", "booked_memory_bytes", "node_booked_cores")
BATCH = {**SLURM, "SLURM_MEM_PER_NODE": 2000, "SLURM_PROCID": 0, "SLURM_NTASKS": 4}
OPEN_MPI = {"OMPI_COMM_WORLD_RANK": 3, "OMPI_COMM_WORLD_SIZE": 4, "OMPI_COMM_WORLD_LOCAL_SIZE": 2}
TASKS = {
    "batch script": (BATCH, [None, None, None, 4, 2000 * MIB, None]),
    "shell of salloc": ({**BATCH, "SLURM_STEP_ID": 4294967290}, [None, None, None, 4, 2000 * MIB, None]),
    "srun": (srun_task(2), ["0", 2, 4, 1, 500 * MIB, 4]),
    "srun, uneven nodes": (srun_task(8, 9, SLURM_JOB_NUM_NODES=4, SLURM_STEP_TASKS_PER_NODE="3,2(x2),2",
                                     SLURM_NODEID=2, SLURM_CPUS_ON_NODE=6, SLURM_MEM_PER_NODE=900),
                           ["0", 8, 9, 3, 450 * MIB, 6]),
    "srun, part of the job": (srun_task(0, 1, SLURM_CPUS_PER_TASK=2, SLURM_CPUS_ON_NODE=2,
                                        SLURM_JOB_CPUS_PER_NODE="8(x2)"), ["0", 0, 1, 2, 1000 * MIB, 8]),
    "srun with PMI": (srun_task(2, PMI_RANK=2, PMI_SIZE=4), ["0", 2, 4, 1, 500 * MIB, 4]),
    "open mpi": ({**BATCH, **OPEN_MPI}, [None, 3, 4, 2, 1000 * MIB, 4]),
    "open mpi through srun": (srun_task(0, 1, SLURM_CPUS_ON_NODE=4, **OPEN_MPI),
                              [None, 3, 4, 2, 1000 * MIB, 4]),
    "mpich, no job": ({"PMI_RANK": 1, "PMI_SIZE": 2, "MPI_LOCALNRANKS": 2}, [None, 1, 2, None, None, None]),
    "payload of a pilot under srun": (srun_task(2, PMI_RANK=2, _CONDOR_JOB_AD=JOB_AD),
                                      [None, None, None, 2, None, None]),
}


@pytest.mark.parametrize("case", TASKS)
def test_task_has_its_part_of_the_booking(tmp_path, case):
    variables, expected = TASKS[case]
    summary = metered(tmp_path, ["true"], "--sysroot", tmp_path, env=with_files(tmp_path, variables)).summary
    assert [summary.get(key) for key in TASK_KEYS] == expected


def test_options_come_before_the_scheduler(tmp_path):
    run = metered(tmp_path, ["sleep", 0.2], "--cores", 3, "--memory", "1.5G", "--walltime", "0:00:10",
                  env={**SLURM, "SLURM_MEM_PER_NODE": 300})
    summary = run.summary
    assert [summary.get(key) for key in KEYS[5:]] == [3, 1536 * MIB, None, 10]
    assert summary["walltime_efficiency"] == pytest.approx(summary["elapsed_seconds"] / 10, abs=1e-3)
    assert summary["booked_core_hours"] == pytest.approx(3 * summary["elapsed_seconds"] / 3600, rel=0.01)
    for words in "job 9: exit status 0", "of the 10s booked", "of the 3 cores booked", "1.5 GiB booked":
        assert words in run.done.stderr


def test_text_stays_text(tmp_path):
    run = metered(tmp_path, ["true", 'a "b" \\ é', "\udcff\n"], env={"SLURM_JOB_ID": '1"}\x1b[2J'})
    assert run.summary["command"] == ["true", 'a "b" \\ é', r"\xff\x0a"]
    assert run.summary["job_id"] == r'1"}\x1b[2J'
    assert "\x1b" not in run.done.stderr
