"""The job and its booking, from each scheduler's environment."""

import socket

import pytest

from support.meter import MIB, metered
from support.program import write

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

# A value that ends in a newline is the text of the file that the variable names.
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
    env = {name: write(tmp_path / name, value) if str(value).endswith("\n") else value
           for name, value in variables.items()}
    run = metered(tmp_path, ["true"], "--sysroot", tmp_path, env=env)
    for record in *run.samples, run.summary:
        assert [record.get(key) for key in KEYS] == expected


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
