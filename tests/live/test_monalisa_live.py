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
    return lambda *args: run("java", "-cp", classes, "RunModule", *args)


def parameters(done):
    """(cluster, node, name, value) of each."""
    return [(*row[2:4], *row[5:]) for row in (line.split("\t") for line in done.stdout.splitlines())]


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


def test_an_outage_turns_up_to_0_and_logs_its_cause(module, tmp_path):
    script = write(
        tmp_path / "fails-later",
        f"#!/bin/sh\nif mkdir {tmp_path}/ran 2>/dev/null; then at=busy; else at=down; fi\n"
        f"exec {GLUEQ} -c /dev/null --replay {DATA}/slurm/$at xml\n",
    )
    script.chmod(0o755)
    done = module(script, 2)
    nodes = [("Queues", queue) for queue in sorted(truth.read_truth(BUSY / "truth.tsv"))]
    nodes.append(("Scheduler", "slurm"))
    assert [row[:2] for row in parameters(done) if row[2:] == ("Up", "1.0")] == nodes
    assert parameters(done)[-len(nodes):] == [(*node, "Up", "0.0") for node in nodes]
    assert "Unable to contact slurm controller" in done.stderr


def test_a_hung_command_is_given_up(module, tmp_path):
    script = write(tmp_path / "hang", "#!/bin/sh\nexec sleep 600\n")
    script.chmod(0o755)
    done = module(f"{script},timeout=1")
    assert parameters(done) == [("Scheduler", "glueq", "Up", "0.0")] and "took over 1 s" in done.stderr
