"""Histories for tests, and the commands that query them."""

import csv
import sys
import tempfile
import time
from pathlib import Path

from support import recordings
from support.program import DATA, glueq, output, run

NEW_YEAR = 1735689600  # 2025
DAY = 86400


def generate(directory, *options):
    """Runs make_history.py. Returns its truth as {time: {queue: {field: text}}}."""
    truth_file = Path(f"{directory}.tsv")
    script = Path(__file__).with_name("make_history.py")
    run(sys.executable, script, directory, "--truth", truth_file, *options, check=True)
    truth = {}
    with truth_file.open() as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            known = {field: value for field, value in row.items() if value != "-"}
            truth.setdefault(int(row["time"]), {})[row["name"]] = known
    return truth


def write_day(directory, day, log, checkpoint="{}"):
    """`day` counts from the first of 2025. None leaves a file out."""
    date = time.gmtime(NEW_YEAR + day * DAY)
    stem = directory / str(date.tm_year) / str(date.tm_yday - 1)
    stem.parent.mkdir(parents=True, exist_ok=True)
    for suffix, text in (".log", log), (".ckpt", checkpoint):
        if text is not None:
            stem.with_suffix(suffix).write_text(text)


def snapshot(state, scenario, now, config=DATA / "demo.conf"):
    """Runs `snapshot` on a Slurm recording as of `now`."""
    with tempfile.TemporaryDirectory() as scratch:
        recording = recordings.copy(DATA / "slurm" / scenario, Path(scratch) / scenario)
        recordings.set_time(recording, now)
        return glueq("--config", config, "--state-dir", state, "--replay", recording, "snapshot")


def select(directory, *span):
    return output("history", "select", directory, *span)


def filtered(stream, *conditions):
    return output("history", "filter", *conditions, input=stream)


def plot(stream, window, *columns):
    """The rows as lists of text, without the header."""
    header, *rows = output("history", "plot", window, *columns, input=stream).splitlines()
    assert header.split() == ["#", "time", *columns]
    return [row.split() for row in rows]


def column(stream, window, name):
    return [row[1] for row in plot(stream, window, name)]
