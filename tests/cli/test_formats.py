"""JSON, XML, statuscmd, ApMon, Prometheus and the status table."""

import json
import os
import pty
import re
import socket
import struct

import jsonschema
import pytest

from support import recordings, truth
from support.print_slurm import SINFO, SQUEUE
from support.program import DATA, TOP, assert_fails, by_name, figures, glueq, output, run, write

BUSY = DATA / "slurm/busy"
DEMO = ("--config", DATA / "demo.conf", "--replay", BUSY)
ODD_NAMES = ['a<b>&"c\'', "back\\slash", "żółć 日本語", "]]>", "=,+#;", "%s%n"]


def known(view):
    return {
        name: str(value) for name, value in {**view, "Up": 1}.items()
        if name[0].isupper() and value not in (None, "unlimited")
    }


def monalisa_view(document):
    queues = document["queues"]
    return {
        "Queues": {queue["name"]: known(queue) for queue in queues},
        "QueueVOs": {f"{queue['name']}/{vo['name']}": known(vo) for queue in queues for vo in queue["vos"]},
        "Scheduler": {document["scheduler"]: known(document["cluster"])},
    }


def read_statuscmd(text):
    *lines, last = text.splitlines()
    assert last == "DONE"
    return {node: dict(zip(rest[::2], rest[1::2])) for node, *rest in (line.split("\t") for line in lines)}


def with_queues(tmp_path, names):
    rows = b"".join(name + b"|up|infinite|n/a|0/8/0/8|9|0|idle|wn1\n" for name in names)
    return recordings.make(tmp_path / "made", [(SQUEUE, ""), (SINFO, rows)])


def test_json_meets_its_schema_and_has_nothing_more():
    schema = json.loads((TOP / "schema/glueq.schema.json").read_text())
    for part in (schema, *(schema["definitions"][name] for name in ("cluster", "queue", "vo", "node_kind"))):
        part["additionalProperties"] = False
    document = figures(*DEMO)
    jsonschema.validate(document, schema)
    assert (document["time"], document["product_version"]) == (recordings.time_of(BUSY), "22.05.8")


def test_json_has_kinds_of_node():
    kinds = figures(*DEMO)["node_kinds"]
    assert [(kind["nodes"], kind["cpus"], kind["memory"], kind["queues"]) for kind in kinds] == [
        (6, 8, 32000, ["closed", "long", "paused", "retiring", "short"]),
        (2, 16, 64000, ["long", "short"]),
        (2, 4, 16000, ["long"]),  # and ops, which is hidden
    ]


@pytest.mark.parametrize("case, part", [
    ("gpus", '"total": 2'), ("acl-both", '"refused": true'), ("top-job", '"shorter_jobs"'),
    ("top-job", "keeps nodes for a waiting job"),
])
def test_a_stored_snapshot_holds_all_of_the_json(tmp_path, case, part):
    recording = recordings.copy(DATA / "pbs-policy" / case, tmp_path / "recording")
    config = write(tmp_path / "conf", "[snapshot]\nmax_age = 1h\n[vo atlas]\n[vo cms]")
    options = ("-c", config, "--state-dir", tmp_path, "--replay", recording, "json")
    asked = output(*options)
    recordings.set_time(recording, recordings.time_of(recording) + 60)
    assert part in asked and output(*options) == asked
    jsonschema.validate(json.loads(asked), json.loads((TOP / "schema/glueq.schema.json").read_text()))


def test_unknown_unlimited_and_zero_differ():
    queues = by_name(figures("--replay", DATA / "slurm/awkward")["queues"])
    grid = queues["grid"]
    assert (grid["MaxCPUTime"], grid["MaxWallTime"], grid["SuspendedJobs"]) == (None, "unlimited", 0)


def test_xml_meets_its_schema_and_agrees_with_json():
    text = output(*DEMO, "xml")
    assert run("xmllint", "--noout", "--schema", TOP / "schema/monalisa.xsd", "-", input=text).returncode == 0
    for cluster, nodes in monalisa_view(figures(*DEMO)).items():
        assert nodes and truth.read_xml(text, cluster) == nodes


def test_statuscmd_agrees_with_json():
    view = monalisa_view(figures(*DEMO))
    assert read_statuscmd(output(*DEMO, "statuscmd")) == view["Queues"]
    assert read_statuscmd(output(*DEMO, "statuscmd", "--cluster", "QueueVOs")) == view["QueueVOs"]


def test_odd_names_read_back_the_same(tmp_path):
    replay = ("--replay", with_queues(tmp_path, [name.encode() for name in ODD_NAMES]))
    labels = re.findall(r'^glueq_queue_free_cpus{queue=(".*")} 8$', output(*replay, "prometheus"), re.M)
    for names in (
        truth.read_json(output(*replay, "json")), truth.read_xml(output(*replay, "xml")),
        read_statuscmd(output(*replay, "statuscmd")), map(json.loads, labels),
    ):
        assert sorted(names) == sorted(ODD_NAMES)


@pytest.mark.parametrize("command", ["status", "json", "xml", "statuscmd", "prometheus", "check"])
def test_control_and_invalid_bytes_are_escaped(tmp_path, command):
    made = with_queues(tmp_path, [b"a\x1b[2J\tb\xe9"])
    text = output("-c", write(tmp_path / "conf", "[queue a]"), "--replay", made, command)
    assert "\x1b" not in text
    assert r"a\x1b[2J\x09b\xe9" in text.replace("\\\\", "\\")


def decode_apmon(datagram):
    rest = memoryview(datagram)

    def take(form):
        nonlocal rest
        (value,), rest = struct.unpack_from(form, rest), rest[struct.calcsize(form):]
        return value

    def text():
        length = take(">i")
        return take(f"{length}s{-length % 4}x").decode()

    header, _, cluster, node = text(), take("8s"), text(), text()  # the sender's number and its count
    readers = {0: text, 2: lambda: take(">i"), 5: lambda: take(">d")}
    parameters = {text(): readers[take(">i")]() for _ in range(take(">i"))}
    time = take(">i")
    assert not rest
    return header, cluster, node, parameters, time


@pytest.fixture
def listener():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.setblocking(False)
        yield udp


def test_apmon_agrees_with_json(listener, tmp_path):
    secret = write(tmp_path / "secret", "s3 cret\r\n")
    config = write(tmp_path / "conf", f"[snapshot]\napmon_password_file = {secret}\n[vo cms]")
    options = ("-c", config, "--replay", BUSY)
    assert output(*options, "send", "apmon", "127.0.0.1:%d" % listener.getsockname()[1]) == ""
    for cluster, nodes in monalisa_view(figures(*options)).items():
        for node, wanted in nodes.items():
            header, *place, parameters, time = decode_apmon(listener.recv(9000))
            assert (header, place, time) == ("v:2.2.8p:s3 cret", [cluster, node], recordings.time_of(BUSY))
            assert {name: str(value).removesuffix(".0") for name, value in parameters.items()} == wanted
            assert isinstance(parameters["RunningJobs"], int)
            assert isinstance(parameters.get("WorstResponseTime", 0.0), float)


def test_monalisa_gets_only_up_0_in_an_outage(listener, tmp_path):
    down = ("--replay", DATA / "slurm/down")
    send = ("send", "apmon", "127.0.0.1:%d" % listener.getsockname()[1])
    assert_fails(glueq(*down, *send), "squeue")
    assert decode_apmon(listener.recv(9000))[1:4] == ("Scheduler", "slurm", {"Up": 0})
    done = glueq(*down, "statuscmd")
    assert (done.returncode, done.stdout) == (1, "slurm\tUp\t0\nDONE\n")

    # With state, each node that MonALISA knows is told.
    site = ("-c", write(tmp_path / "conf", "[vo cms]"), "--state-dir", tmp_path)
    known_nodes = monalisa_view(figures(*site, "--replay", BUSY))
    assert_fails(glueq(*site, *down, *send), "squeue")
    for cluster, nodes in known_nodes.items():
        text = glueq(*site, *down, "statuscmd", "--cluster", cluster).stdout
        assert read_statuscmd(text) == {node: {"Up": "0"} for node in nodes}
        for node in nodes:
            assert decode_apmon(listener.recv(9000))[1:4] == (cluster, node, {"Up": 0})
    with pytest.raises(BlockingIOError):
        listener.recv(9000)


def test_prometheus_samples():
    lines = output(*DEMO, "prometheus").splitlines()
    assert {
        "glueq_up 1", "glueq_cluster_capacity_cpus 88", 'glueq_queue_running_jobs{queue="long"} 4',
        'glueq_queue_max_wall_time_seconds{queue="short"} 3600',
        'glueq_queue_status{queue="paused",status="Queueing"} 1',
        'glueq_queue_status{queue="paused",status="Production"} 0',
        'glueq_vo_waiting_jobs{queue="short",vo="atlas"} 11',
    } <= set(lines)
    assert not [line for line in lines if "response_time" in line and "paused" in line]


def test_prometheus_in_an_outage_says_only_that():
    done = glueq("--replay", DATA / "slurm/down", "prometheus")
    assert done.returncode == 1
    assert [line for line in done.stdout.splitlines() if not line.startswith("#")] == [
        f"glueq_last_attempt_timestamp_seconds {recordings.time_of(DATA / 'slurm/down')}", "glueq_up 0"]


def test_status_is_the_default_and_has_no_colour_in_a_pipe():
    text = output(*DEMO)
    assert "\x1b" not in text
    assert re.search(r"^short +Production +6 +18 +48 +9 +9 .* 1h$", text, re.M)
    assert re.search(r"^paused +Queueing +0 +6 +8 +0 +0 +- +- +1d$", text, re.M)
    assert "Nodes  3 busy, 3 partly free, 1 idle, 1 down, 2 offline\n" in text


@pytest.mark.parametrize("no_color", ["", "1"])
def test_status_has_colour_on_a_terminal(no_color):
    ours, theirs = pty.openpty()
    glueq(*DEMO, stdout=theirs, env={"TERM": "xterm", "NO_COLOR": no_color})
    os.close(theirs)
    text = b""
    with pytest.raises(OSError):  # how a terminal ends
        while True:
            text += os.read(ours, 65536)
    os.close(ours)
    assert (b"\x1b[32mProduction" in text) == (not no_color)


def test_the_manual_lists_every_figure():
    document = figures(*DEMO)
    queue = document["queues"][0]
    scopes = {"C": document["cluster"], "Q": queue, "V": queue["vos"][0]}
    names = {name for name in set().union(*scopes.values()) if name[0].isupper()}
    rows = re.findall(r"^\| ([\w, ]+) \| ([CQV ]+) \|", (TOP / "docs/figures.md").read_text(), re.M)
    listed = [(name, of) for row, of in rows for name in row.split(", ")]
    expected = [(name, " ".join(of for of in scopes if name in scopes[of])) for name in names]
    assert sorted(listed) == sorted(expected)
