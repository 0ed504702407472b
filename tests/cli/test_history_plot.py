"""history filter and history plot."""

import csv
import itertools
import math
import xml.etree.ElementTree as ElementTree

import pytest
from support.history import DAY, NEW_YEAR, column, filtered, generate, plot, select
from support.program import assert_fails, glueq, output

OPERATORS = "MAX MIN AVG FIRST LAST COUNT INC LIST".split()
STEP = 300
FIRST = NEW_YEAR - 5 * DAY
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    directory = tmp_path_factory.mktemp("generated") / "history"
    return directory, generate(directory, "--days", 10, "--queues", 8, "--start", "2024-12-27")


def reduce_queue(truth, queue, field, start, end, span_start):
    """Every operator's result but LIST, from the samples that overlap the window."""
    def value_at(time):
        return int(truth[time - time % STEP].get(queue, {}).get(field, -1))

    edges = sorted({start, end, *range(start - start % STEP + STEP, end, STEP)})
    held = [(value_at(a), b - a) for a, b in itertools.pairwise(edges) if value_at(a) >= 0]
    if not held:
        return None
    values = [value for value, _ in held]
    steps = [(value_at(time - 1), value_at(time)) for time in edges[:-1] if time > span_start]
    return [max(values), min(values), sum(v * s for v, s in held) / sum(s for _, s in held),
            values[0], values[-1], len(list(itertools.groupby(values))),
            sum(new - old if new >= old else new for old, new in steps if min(old, new) >= 0)]


@pytest.mark.parametrize("field", ["RunningJobs", "EstimatedResponseTime"])
@pytest.mark.parametrize("start, end, window", [(0, 10 * DAY, 3600), (DAY + 77, 8 * DAY + 5, 7001)])
def test_every_operator_agrees_with_the_generators_truth(generated, field, start, end, window):
    directory, truth = generated
    start, end = FIRST + start, FIRST + end
    queues = {queue for sample in truth.values() for queue in sample}
    assert any("EstimatedResponseTime" not in row for sample in truth.values() for row in sample.values())
    stream = filtered(select(directory, start, end), "type=queue")
    rows = plot(stream, window, *(f"SUM.{operator}@{field}" for operator in OPERATORS[:-1]))
    assert [int(row[0]) for row in rows] == list(range(start, end, window))
    for time, *found in rows:
        time = int(time)
        each = [reduce_queue(truth, queue, field, time, min(time + window, end), start) for queue in queues]
        expected = [sum(results) for results in zip(*filter(None, each))]
        assert list(map(float, found)) == pytest.approx(expected, abs=1e-6), time


def test_dynamic_filter_agrees_with_the_generators_truth(generated):
    directory, truth = generated
    rows = [row for sample in truth.values() for row in sample.values()]
    dropped = {row["name"] for row in rows if row["Status"] == "Closed" or int(row["WaitingJobs"]) > 900}
    kept = {row["name"] for row in rows} - dropped
    assert dropped and kept
    stream = select(directory, FIRST)
    expected = [line for line in stream.splitlines() if line[0] == "T" or line.split()[1][-4:] in kept]
    assert filtered(stream, "-dynamic", "Status=Closed", "WaitingJobs>900").splitlines() == expected


def test_the_carried_value_counts():
    stream = 'T 0\nC q {"x":100}\nT 120\nU q x 10\nt 20\nU q x 21\nt 10\nM q {"x":5}\nt 40\nU q x 1\nT 200\n'
    _, row, last = plot(stream, 100, *(f"SUM.{operator}@x" for operator in OPERATORS))
    assert row == ["100", "100", "1", "26.2", "100", "1", "5", "27", "100,10,21,5,1"]
    assert last == ["200", "1", "1", "1.0", "1", "1", "1", "0", "1"]


def test_a_value_replaced_in_the_first_second_does_not_count():
    stream = 'T 0\nC q {"x":100}\nT 10\nU q x 2.5\nT 19\n'
    assert plot(stream, 10, "SUM.MAX@x", "SUM.LIST@x")[1] == ["10", "2.5", "2.5"]


def test_removed_fields_and_series_are_unknown_not_zero():
    stream = ('T 0\nC a {"x":1}\nC b {"x":20}\nT 10\nD a\nT 15\nU a x 9\nT 25\nR b x\n'
              'T 40\nU b x "unlimited"\n')
    assert column(stream, 10, "SUM.AVG@x") == ["21.0", "20.0", "20.0", "NaN", "inf"]


def test_filter_judges_at_creation_and_at_each_checkpoint():
    stream = ('T 0\nC a {"x":1,"y":1}\nC b {"x":1,"y":0}\nT 10\nM a {"x":0}\nM b {"y":1}\n'
              'C c {"x":2,"y":1}\nT 20\nC a {"x":0,"y":1}\nC b {"x":1,"y":1}\nD c\n')
    assert filtered(stream, "x>=1", "y=1") == (
        'T 0\nC a {"x":1,"y":1}\nT 10\nM a {"x":0}\nC c {"x":2,"y":1}\nT 20\nD a\nC b {"x":1,"y":1}\nD c\n')


def test_dynamic_filter_leaves_no_file(tmp_path):
    command = "history", "filter", "-dynamic", "x=1"
    assert output(*command, input="T 1\n", env={"TMPDIR": str(tmp_path)}) == "T 1\n"
    assert not list(tmp_path.iterdir())
    assert_fails(glueq(*command, input="T 1\n", env={"TMPDIR": str(tmp_path / "absent")}), "absent")


def test_csv_keeps_lists_and_gaps_in_their_cells():
    stream = 'T 0\nC a {"s":"x, \\"y\\"","n":1}\nC b {"s":"z"}\nT 10\nD a\nD b\n'
    text = output("history", "plot", "--csv", 10, "SUM.LIST@s", "SUM.MAX@n", input=stream)
    assert list(csv.reader(text.splitlines())) == [
        ["time", "SUM.LIST@s", "SUM.MAX@n"], ["0", "x%2C%20%22y%22,z", "1"], ["10", "", ""]]


@pytest.mark.parametrize("conditions, name, warning", [
    (["type=queue"], "SUM.AVG@RunningJobs", None),
    (["type=queue"], "SUM.AVG@FreeCPUs", "FreeCPUs does not add up"),
    (["type=cluster"], "SUM.AVG@FreeCPUs", None),
    (["FreeCPUs>0"], "SUM.AVG@RunningJobs", "filter for one type"),
    (["type=queue"], "SUM.AVG@runingjobs", "nearest figure is RunningJobs"),
    (["type=queue"], "SUM.MAX@type", "not numbers"),
])
def test_warns_of_sums_that_mislead(conditions, name, warning):
    stream = "T 0\n" + "".join('C %s {"type":"%s","RunningJobs":1,"FreeCPUs":4}\n' % series
                               for series in [("cluster", "cluster"), ("a", "queue"), ("b", "queue")])
    done = glueq("history", "plot", 60, name, input=filtered(stream, *conditions))
    assert done.returncode == 0
    assert warning in done.stderr if warning else done.stderr == ""


@pytest.mark.parametrize("stream, words", [
    ("", "empty"),
    ("C a {}\n", "line 1: no time record"),
    ('T 0\nC a {"x":1}\nM a {"x":\n', "line 3: malformed"),
    ('T 0\nC a {"x":12}\nU a x 1', "line 3 is cut short"),
])
def test_bad_input_is_a_failure(stream, words):
    assert_fails(glueq("history", "plot", 60, "SUM.MAX@x", input=stream), words)


def test_svg_draws_each_column_with_its_gaps_and_odd_names():
    stream = 'T 0\nC a {"<&>":2,"y":4}\nT 10\nD a\nT 20\nC a {"<&>":1,"y":4}\nT 29\n'
    chart = ElementTree.fromstring(
        output("history", "plot", "--svg", 10, "SUM.AVG@<&>", "SUM.MAX@y", input=stream))
    assert {"SUM.AVG@<&>", "no data", "00:00:10"} <= {text.text for text in chart.iter(SVG + "text")}
    heights = {path[0].text: [float(run.split()[0].split(",")[1]) for run in path.get("d").split("M")[1:]]
               for path in chart.iter(SVG + "path") if len(path)}
    assert heights["SUM.MAX@y"] == [0, 0]
    assert math.isclose(heights["SUM.AVG@<&>"][0] / heights["SUM.AVG@<&>"][1], 2 / 3)


@pytest.mark.parametrize("columns, title, texts", [
    (["SUM.AVG@RunningJobs", "SUM.MAX@RunningJobs"], "RunningJobs", {"jobs", "SUM.MAX@RunningJobs"}),
    (["SUM.MAX@LongestWait"], "LongestWait", {"duration", "120m"}),
    (["SUM.COUNT@LongestWait"], "LongestWait", {"values"}),
    (["SUM.MIN@FreeMemory", "SUM.MAX@LongestWait"], "FreeMemory, LongestWait",
     {"SUM.MIN@FreeMemory (MB)", "SUM.MAX@LongestWait (seconds)"}),
])
def test_svg_has_a_title_and_units(columns, title, texts):
    stream = 'T 0\nC a {"RunningJobs":2,"LongestWait":7200,"FreeMemory":900}\nT 599\n'
    chart = ElementTree.fromstring(output("history", "plot", "--svg", 300, *columns, input=stream))
    assert chart.find(SVG + "title").text == f"{title} in windows of 5m"
    assert texts | {f"{title} in windows of 5m"} <= {text.text for text in chart.iter(SVG + "text")}


@pytest.mark.parametrize("value, cell", [
    ('"=1+1"', "%3D1+1"), ('"+a"', "%2Ba"), ('"-1-1"', "%2D1-1"), ('"@a"', "%40a"), ('"a;=1"', "a%3B=1"),
    ("-1.5", "-1.5"),
])
def test_no_csv_cell_is_a_formula(value, cell):
    text = output("history", "plot", "--csv", 10, "SUM.LIST@s", input=f'T 10\nC q {{"s":{value}}}\n')
    assert list(csv.reader(text.splitlines()))[1] == ["10", cell]
