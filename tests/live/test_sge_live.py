"""glueq against a real Grid Engine cell, from an account that is no manager."""

import configparser
import json
import os
import shutil

import pytest

from support import labs, sge_sites, truth
from support.program import assert_fails, glueq, write

HOME = "/var/spool/gridengine/home"


@pytest.fixture(scope="module")
def cell():
    with labs.lab("sge") as lab:
        lab.control("up")
        yield lab


def ask(cell, *args):
    return cell.glueq("--backend", "sge", *args, user="ops001")


def load(cell, *scenario):
    write(cell.truth, cell.control("load", *scenario))


def assert_true(cell):
    """A query takes seconds, so one form is asked for live, and all of a recording."""
    truth.assert_true(cell.truth, lambda form: ask(cell, form), ["json"])
    recording = cell.directory / "spool/home/recording"
    shutil.rmtree(recording, ignore_errors=True)
    ask(cell, "record", f"{HOME}/recording")
    truth.assert_true(cell.truth, lambda form: glueq("--replay", recording, form))


@pytest.mark.parametrize("scenario", ["idle", "awkward", "bytes", "shifting", "extremes", "big 300"])
def test_truth(cell, scenario):
    load(cell, *scenario.split())
    assert_true(cell)


def test_a_busy_cell_with_default_options(cell):
    load(cell, "busy")
    assert_true(cell)
    write(cell.directory / "cell/common/sge_qstat", "-u cms001 -s r -F arch -ext -urg -pri -g d\n")
    truth.assert_true(cell.truth, lambda form: ask(cell, form), ["json"])
    write(cell.directory / "spool/home/.sge_qstat", "-q *\n")
    assert_fails(ask(cell, "json"), f"{HOME}/.sge_qstat", "-q")


def test_qmaster_is_down(cell):
    load(cell, "down")
    truth.assert_true(cell.truth, lambda form: ask(cell, form))


def requests_of(site, vo):
    """qsub's options for the VO's default job."""
    config = configparser.ConfigParser()
    config.read(site / "glueq.conf")
    names = {"job_walltime": "h_rt", "job_gpus": "gpu"}
    return [word for key, value in config[f"vo {vo}"].items() if key in names
            for word in ("-l", f"{names[key]}={value}")]


@pytest.mark.parametrize("site", sge_sites.SITES, ids=lambda site: site.name)
def test_as_many_jobs_start_as_there_are_free_slots(cell, site):
    """It probes a site's first row; with GLUEQ_PROBE_ALL set, all of them."""
    load(cell, site / "scenario")
    config = shutil.copyfile(site / "glueq.conf", cell.directory / "glueq.conf")
    done = ask(cell, "--config", config, "json")
    assert (done.returncode, done.stderr) == (0, "")
    expected = sge_sites.expected(site)
    assert sge_sites.published(json.loads(done.stdout), expected) == expected

    slots = [(*place.split("/"), int(value)) for (place, figure), value in expected.items()
             if "/" in place and figure == "FreeJobSlots"]
    for queue, vo, count in slots if os.environ.get("GLUEQ_PROBE_ALL") else slots[:1]:
        started = cell.control("probe", f"{vo}001", str(count + 3), "-q", queue, *requests_of(site, vo))
        assert (queue, vo, int(started)) == (queue, vo, count)
