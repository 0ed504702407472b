"""glueq against a real Grid Engine cell, from an account that is no manager."""

import pytest

from support import labs, truth
from support.program import assert_fails, glueq, write


@pytest.fixture(scope="module")
def cell():
    with labs.lab("sge") as lab:
        lab.control("up")
        yield lab


def ask(cell, *args):
    return cell.glueq("--backend", "sge", *args, user="ops001")


def load(cell, *scenario):
    write(cell.truth, cell.control("load", *scenario))


@pytest.mark.parametrize("scenario", [
    "idle", "busy", "awkward", "bytes", "shifting", "extremes", "big 300", "down"])
def test_truth(cell, scenario):
    load(cell, *scenario.split())
    truth.assert_true(cell.truth, lambda form: ask(cell, form))


def test_recording_and_default_options(cell):
    load(cell, "busy")
    home = "/var/spool/gridengine/home"
    assert ask(cell, "record", f"{home}/recording").returncode == 0
    recording = cell.directory / "spool/home/recording"
    truth.assert_true(cell.truth, lambda form: glueq("--replay", recording, form))

    write(cell.directory / "cell/common/sge_qstat", "-u cms001 -s r -F arch -ext -urg -pri -g d\n")
    truth.assert_true(cell.truth, lambda form: ask(cell, form))
    write(cell.directory / "spool/home/.sge_qstat", "-q *\n")
    assert_fails(ask(cell, "json"), f"{home}/.sge_qstat", "-q")
