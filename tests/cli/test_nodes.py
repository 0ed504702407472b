"""glueq nodes, and what `status` says of GPUs, memory and queues without slots."""

import json
import re

import pytest

from support import glue, truth
from support.pbs_server import Server, vnode
from support.program import DATA, assert_fails, glueq, output, write

BUSY = ("--replay", DATA / "slurm/busy")
GPUS = ("--replay", DATA / "slurm-policy/gpus")


def groups(*args):
    return json.loads(output(*args, "nodes", "--json"))["groups"]


def rows(text):
    return [re.split("  +", line) for line in text.splitlines()]


def test_down_and_drained_nodes_come_first_with_their_reasons():
    assert rows(output(*BUSY, "nodes"))[:4] == [
        ["STATE", "NODES", "CPUS", "MEMORY", "FREE CPUS", "REASON", "NAMES"],
        ["down", "1", "8", "31.2 GiB", "0", "Not responding", "wn007"],
        ["offline", "1", "8", "31.2 GiB", "0", "disk replacement", "wn006"],
        ["offline", "1", "8", "31.2 GiB", "0", "kernel update", "wn005"],
    ]


def test_a_queues_groups_add_up_to_its_free_cpus():
    for queue, true in truth.read_truth(DATA / "slurm/busy/truth.tsv").items():
        listed = json.loads(output(*BUSY, "nodes", "--json", "--queue", queue))["groups"]
        assert sum(group["free_cpus"] for group in listed) == int(true["FreeCPUs"])


def test_states_choose_rows():
    chosen = rows(output(*BUSY, "nodes", "--state", "Down, offline"))
    assert [row[-1] for row in chosen] == ["NAMES", "wn007", "wn006", "wn005"]
    assert output(*BUSY, "nodes", "--state=down", "--queue=ops") == "The scheduler shows no such node.\n"


@pytest.mark.parametrize("args, words", [
    (["--state", "drained"], ["--state", "offline", "'drained'"]), (["--state", ""], ["--state"]),
    (["--queue", "lnog"], ["the nearest is 'long'"]),
])
def test_wrong_usage(args, words):
    assert_fails(glueq(*BUSY, "nodes", *args), *words, status=2)


def test_alike_nodes_share_a_row(tmp_path):
    server = Server(tmp_path)
    nodes = {f"wn{n:03}": vnode(A_mem=f"{64000 - n}mb") for n in range(1, 201)}
    for name in ("wn007", "wn008", "wn100"):
        nodes[name].update(state="offline", comment="fan")
    server.openpbs(nodes=nodes)
    assert [(g["state"], g["nodes"], g["memory"], g["names"]) for g in groups(*server.options)] == [
        ("offline", 3, 63800, "wn[007-008,100]"), ("idle", 197, 63800, "wn[001-006,009-099,101-200]"),
    ]


def test_names_and_reasons_stay_text(tmp_path):
    server = Server(tmp_path)
    server.openpbs(nodes={"a\x1b[2J%s": vnode(state="offline", comment='\x1b]0;x\x07 "%n" <b>')})
    safe = [r'\x1b]0;x\x07 "%n" <b>', r"a\x1b[2J%s"]
    assert rows(output(*server.options, "nodes"))[1][-2:] == safe
    assert [[group["reason"], group["names"]] for group in groups(*server.options)] == [safe]


def test_gpus_by_type():
    by_names = {group["names"]: group for group in groups(*GPUS)}
    assert by_names["gpu1"]["gpus"] == [{"type": "a100", "total": 4}, {"type": "t4", "total": 4}]
    assert by_names["wn1"]["gpus"] == []
    assert "4 a100 + 4 t4" in output(*GPUS, "nodes")
    status = output(*GPUS)
    assert "\nGPUs   4 free, 9 up, 5 running, 3 queued\n       a100: 2 free, 4 up\n" in status
    assert {row[0]: row[-2:] for row in rows(status)}["gpu"] == ["9", "4"]
    kinds = glue.of_class(truth.read_entries(output(*GPUS, "ldif")), "GLUE2Resource").values()
    infos = {kind["GLUE2ResourceID"][0].partition("cpu-")[2]: kind["GLUE2EntityOtherInfo"] for kind in kinds}
    assert infos[""][:-1] == ["GPUs.a100=4", "GPUs.t4=4", "GPUs=8"]
    assert infos["32000mb-2xt4"][:-1] == ["GPUs.t4=2", "GPUs=2"]


def test_status_has_memory_and_no_gpus_where_there_are_none():
    status = output("--replay", DATA / "pbs-policy/acl-both")
    assert "\nMemory 48.0 GiB free, 48.0 GiB up\n" in status and "GPU" not in status
    assert "no slot" not in status


@pytest.mark.parametrize("case, args, line", [
    ("top-job", [], "grid keeps nodes for a waiting job"),
    ("acl-both", ["--all-vos"], "for cms, grid is not open to that VO or user (acl_users)"),
])
def test_status_says_what_stops_a_queue_with_idle_cpus(tmp_path, case, args, line):
    options = ("-c", write(tmp_path / "conf", "[vo cms]"), "--replay", DATA / "pbs-policy" / case)
    assert output(*options, "status", *args).endswith(f"\n\nIdle CPUs, but no slot:\n  {line}\n")
