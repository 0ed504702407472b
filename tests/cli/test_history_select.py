"""history select: spans, gaps and damage."""

import gzip
import os
import subprocess

import pytest
from support.history import DAY, NEW_YEAR, column, filtered, select, write_day
from support.program import DATA, GLUEQ, assert_fails, glueq, output, write

SERIES = '{"type":"queue","x":%d}'


def log(*samples, marks=True):
    """Each sample is (seconds into 2025, lines)."""
    return "".join(f"T {NEW_YEAR + at}\n{lines}" + "t 0\n" * marks for at, lines in samples)


def create(value):
    return f"C q {SERIES % value}\n"


def change(value):
    return 'M q {"x":%d}\n' % value


def checkpoint(value):
    return '{"q":%s}' % (SERIES % value)


def test_gives_the_state_at_start_then_the_changes_before_end(tmp_path):
    write_day(tmp_path, 0, log((0, create(1)), (60, change(2)), (120, change(3)), (180, change(4))))
    expected = log((60, create(2)), (120, change(3)), (179, ""), marks=False)
    assert select(tmp_path, NEW_YEAR + 60, "m2") == expected
    assert output("history", "select", tmp_path, "2025-01-01-00-01", "2025-01-01T01:03+01:00",
                  env={"TZ": "JST-9"}) == expected
    assert select(tmp_path, NEW_YEAR + 150) == log((150, create(3)), (180, change(4)), marks=False)


def test_reads_version_1():
    stream = filtered(select(DATA / "history/version-1", NEW_YEAR - 600, "h1"), 'name=a "b":é')
    assert column(stream, 600, "SUM.LIST@RunningJobs") == ["10", "10,7", "7", "7", "NaN", "NaN"]


@pytest.mark.parametrize("marks, silence, known", [(True, 900, True), (True, 901, False), (False, 901, True)])
def test_a_long_silence_is_a_gap_in_our_logs_only(tmp_path, marks, silence, known):
    write_day(tmp_path, 0, log((0, create(5)), (silence, ""), (1200, ""), marks=marks))
    middle = "5" if known else "NaN"
    stream = filtered(select(tmp_path, NEW_YEAR, "+1200"), "type=queue")
    assert column(stream, 300, "SUM.MAX@x") == ["5", middle, middle, "5"]
    assert column(select(tmp_path, NEW_YEAR + 300, "+300"), 300, "SUM.MAX@x") == [middle]
    assert column((tmp_path / "2025/0.log").read_text(), 300, "SUM.MAX@x")[1] == middle


def test_the_gap_setting_goes_down_the_pipe(tmp_path):
    write_day(tmp_path, 0, log((0, create(5)), (1800, ""), (5400, "")))
    config = write(tmp_path / "glueq.conf", "[history]\ngap = 30m\n")
    stream = filtered(output("--config", config, "history", "select", tmp_path, NEW_YEAR), "x=5")
    assert column(stream, 900, "SUM.MAX@x") == ["5", "5", "5", "NaN", "NaN", "NaN", "5"]


@pytest.mark.parametrize("last, expected", [(-100, "5"), (-800, "NaN")])
def test_midnight_neither_makes_nor_ends_a_gap(tmp_path, last, expected):
    write_day(tmp_path, -1, log((last, create(5))))
    write_day(tmp_path, 0, log((200, change(6))), checkpoint(5))
    assert column(select(tmp_path, NEW_YEAR, "+201"), 200, "SUM.MAX@x") == [expected, "6"]


@pytest.mark.parametrize("marks, noon", [(True, "NaN"), (False, "5")])
def test_nothing_is_known_outside_the_history(tmp_path, marks, noon):
    write_day(tmp_path, 0, log((0, create(5)), marks=marks))
    stream = select(tmp_path, NEW_YEAR - DAY // 2, "d2")
    assert column(stream, DAY // 2, "SUM.MAX@x") == ["NaN", "5", noon, "NaN"]


@pytest.mark.parametrize("start, outside", [
    ("20250101", True), ("2024-12-31", True), ("2024-12-31-00-00-01", False), ("2025-01-02-23", False),
    ("2025-01-03", True)])
def test_a_span_that_misses_the_history_gets_a_warning(tmp_path, start, outside):
    for day in 0, 1:
        write_day(tmp_path, day, "")
    done = glueq("history", "select", tmp_path, start, "d1")
    assert (done.returncode, "goes from 2025-01-01 to 2025-01-02" in done.stderr) == (0, outside)


@pytest.mark.parametrize("marks, expected", [(True, "1"), (False, "1,2")])
def test_only_our_logs_need_a_commit_mark(tmp_path, marks, expected):
    write_day(tmp_path, 0, log((0, create(1)), marks=marks) + log((60, "U q x 2\n"), marks=False))
    assert column(select(tmp_path, NEW_YEAR), 600, "SUM.LIST@x") == [expected]


@pytest.fixture
def three_days(tmp_path):
    """x is 10, 11, 20, 21, 30 and 31, for half a day each. The logs have no commit marks."""
    for day in range(3):
        first = change(10 * day + 10) if day else create(10)
        samples = (day * DAY, first), (day * DAY + DAY // 2, change(10 * day + 11))
        write_day(tmp_path, day, log(*samples, marks=False), checkpoint(10 * day + 1) if day else "{}")
    return tmp_path


def test_reads_gzipped_logs(three_days):
    plain = select(three_days, NEW_YEAR)
    subprocess.run(["gzip", three_days / "2025/0.log", three_days / "2025/1.log"], check=True)
    assert select(three_days, NEW_YEAR) == plain


def cut_gzip(path):
    path.with_suffix(".log.gz").write_bytes(gzip.compress(path.read_bytes())[:15])
    path.unlink()


def replace(old, new):
    return lambda path: path.write_text(path.read_text().replace(old, new))


def remove_day(path):
    path.unlink()
    path.with_suffix(".ckpt").unlink()


@pytest.mark.parametrize("name, spoil, words, second_day", [
    ("1.log", replace('21}', '2'), "line 4: malformed record", ["20", "NaN"]),
    ("1.log", replace('21}', '\x1b[2J\0'), "\\x1b", ["20", "NaN"]),
    ("1.log", replace('M q {"x":21}\n', "U q x 2"), "line 4 is cut short", ["20", "NaN"]),
    ("1.log", replace("T 17358192", "T 97358192"), "line 3: the time", ["20", "NaN"]),
    ("1.log", cut_gzip, "gzip", ["NaN", "NaN"]),
    ("1.log", os.unlink, "No such file", ["NaN", "NaN"]),
    ("1.log", remove_day, "missing", ["NaN", "NaN"]),
    ("1.ckpt", replace("}}", ""), "JSON", ["20", "21"]),
])
def test_damage_is_reported_and_ends_at_the_next_checkpoint(three_days, name, spoil, words, second_day):
    spoil(three_days / "2025" / name)
    done = glueq("history", "select", three_days, NEW_YEAR, "d3")
    assert done.returncode == 1
    [message] = done.stderr.splitlines()
    assert f"2025/{name}" in message and words in message
    assert column(done.stdout, DAY // 2, "SUM.MAX@x") == ["10", "11", *second_day, "30", "31"]
    assert column(select(three_days, NEW_YEAR, "d1"), DAY, "SUM.LIST@x") == ["10,11"]
    assert column(select(three_days, NEW_YEAR + 2 * DAY, "d1"), DAY, "SUM.LIST@x") == ["30,31"]


def test_a_missing_first_checkpoint_is_not_taken_for_an_empty_one(three_days):
    remove_day(three_days / "2025/0.log")
    (three_days / "2025/1.ckpt").unlink()
    done = glueq("history", "select", three_days, NEW_YEAR + DAY, "d2")
    assert done.returncode == 1 and "2025/1.ckpt" in done.stderr
    assert column(done.stdout, DAY, "SUM.LIST@x") == ["NaN", "30,31"]


def test_a_spoilt_commit_mark_is_damage(tmp_path):
    write_day(tmp_path, 0, log((0, create(1)), (60, change(2))).removesuffix("0\n") + "O\n")
    done = glueq("history", "select", tmp_path, NEW_YEAR)
    assert done.returncode == 1 and "line 6" in done.stderr


def test_failures_name_their_cause(three_days):
    assert_fails(glueq("history", "select", three_days / "absent", 0), "absent", "No such file")
    assert_fails(glueq("history", "select", three_days / "2025", 0), "STATE_DIR/history")
    with open("/dev/full", "w") as full:
        done = glueq("history", "select", three_days, 0, stdout=full)
    assert done.returncode == 1 and "No space left" in done.stderr


def test_ends_quietly_when_the_reader_has_gone(three_days):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([GLUEQ, "--config", os.devnull, "history", "select", three_days, "0"],
                          stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (-13, b"")


@pytest.mark.parametrize("words, message", [
    ("pivot", "'pivot'"),
    ("select .", "DIR START [END]"),
    ("select . yesterday", "'yesterday'"),
    ("select . 2025-03-01 1week", "w3"),
    ("select . 2025-03-01 2025-02-01", "not after"),
    ("select . 0 --csv", "--csv"),
    ("filter type", "'type'"),
    ("filter x=>1", "'x=>1'"),
    ("plot 0 SUM.MAX@x", "window"),
    ("plot 60 MAX@x", "SUM.OP@FIELD"),
    ("plot 60 SUM.MEAN@x", "AVG"),
    ("plot --svg 60 SUM.LIST@x", "LIST"),
    ("plot --svg --csv 60 SUM.MAX@x", "not both"),
])
def test_wrong_usage(words, message):
    assert_fails(glueq("history", *words.split(), input=""), message, status=2)


@pytest.mark.parametrize("earlier_day", [False, True])
def test_a_catalog_server_writes_no_checkpoint_on_the_day_that_it_starts(tmp_path, earlier_day):
    if earlier_day:
        write_day(tmp_path, 0, log((5, 'C old {"x":100}\n'), marks=False))
    write_day(tmp_path, 1, log((DAY + 1, create(5)), (DAY + 2, change(9)), marks=False), checkpoint=None)
    assert column(select(tmp_path, NEW_YEAR + DAY, "+3"), 1, "SUM.LAST@x") == ["NaN", "5", "9"]


@pytest.mark.parametrize("rest, values", [
    ('R q noteM q {"x":9}\nt 1\n', ["9", "9"]),
    ('R q noteR q typet 1\nM q {"x":9}\n', ["5", "9"]),
    (f"R q xT {NEW_YEAR + 2}\n{create(7)}", ["NaN", "7"]),
    ("R q noteD q\nt 1\n", ["NaN", "NaN"]),
    ("t 1\nR q noteR q x", ["5", "NaN"]),
])
def test_a_catalog_server_ends_no_removal_of_a_field(tmp_path, rest, values):
    write_day(tmp_path, 0, log((0, create(5)), marks=False) + "t 1\n" + rest)
    assert column(select(tmp_path, NEW_YEAR + 1, "+2"), 1, "SUM.LAST@x") == values
