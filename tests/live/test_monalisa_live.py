"""The Java module, compiled against stand-ins for MonALISA's classes."""

from collections import defaultdict

import pytest

from support import recordings, truth
from support.program import DATA, GLUEQ, TOP, run, write

BUSY = DATA / "slurm/busy"


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    classes = tmp_path_factory.mktemp("classes")
    sources = [TOP / "contrib/monalisa/GlueqModule.java", *(TOP / "tests/live/monalisa").rglob("*.java")]
    built = run("javac", "--release", "8", "-Xlint:all,-options", "-Werror", "-d", classes, *sources)
    assert built.returncode == 0, built.stderr
    return lambda command: run("java", "-cp", classes, "RunModule", command)


def test_results_are_the_truth(module):
    done = module(f"{GLUEQ} -c /dev/null --replay {BUSY} xml")
    assert done.returncode == 0, done.stderr
    queues = defaultdict(dict)
    for line in done.stdout.splitlines():
        kind, farm, cluster, node, time, name, value = line.split("\t")
        assert (farm, int(time)) == ("farm", 1000 * recordings.time_of(BUSY))
        assert kind == ("eResult" if name == "Status" else "Result")
        if cluster == "Queues":
            queues[node][name] = value.removesuffix(".0")
    for queue, figures in truth.read_truth(BUSY / "truth.tsv").items():
        assert figures.items() <= queues[queue].items()


def test_an_outage_is_an_exception_with_its_cause(module):
    done = module(f"{GLUEQ} -c /dev/null --replay {DATA}/slurm/down xml")
    assert done.stdout == "" and "Unable to contact slurm controller" in done.stderr


def test_a_hung_command_is_given_up(module, tmp_path):
    script = write(tmp_path / "hang", "#!/bin/sh\nexec sleep 600\n")
    script.chmod(0o755)
    done = module(f"{script},timeout=1")
    assert done.stdout == "" and "took over 1 s" in done.stderr
