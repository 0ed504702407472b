"""The fuzz targets on their seeds, and on the inputs that fuzzing has found."""

import sys

import pytest
from support.program import BUILD, TOP, run

TARGETS = ("accounting classad condor config history job_log lsf meter pbs recording sge slurm state "
           "state_files trace").split()


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    done = run(sys.executable, TOP / "tests/fuzz/seeds.py", directory, env={"PYTHONPATH": str(TOP / "tests")})
    assert done.returncode == 0, done.stderr
    assert sorted(path.name for path in directory.iterdir()) == TARGETS
    return directory


@pytest.mark.parametrize("target", TARGETS)
def test_every_input_keeps_the_targets_expectations(inputs, target):
    done = run(BUILD / "tests/fuzz/replay", target, *(inputs / target).iterdir(), errors="replace")
    assert done.returncode == 0, done.stdout[-200:] + done.stderr
    # Seeds that a parser refuses would leave the code behind it unfuzzed.
    seeds = [line for line in done.stdout.splitlines() if "/seed-" in line or "/sample-" in line]
    assert sum(line.endswith(": accepted") for line in seeds) > len(seeds) / 2
