"""The metrics that split a figure by a label, and those of the query itself."""

import json
import re
import time

import pytest

from support import pages, recordings
from support.program import DATA, glueq, output, write

ATTEMPT, DURATION = "glueq_last_attempt_timestamp_seconds", "glueq_query_duration_seconds"


def parts(text, start):
    """{the last label's value: the sample}"""
    pattern = rf'^{re.escape(start)}=(".*")}} (\d+)$'
    return {json.loads(label): int(value) for label, value in re.findall(pattern, text, re.M)}


def plain(text):
    return {name: float(value) for name, value in re.findall(r"^(\w+) (\S+)$", text, re.M)}


def test_reasons_node_states_and_gpu_types_also_from_a_stored_snapshot(tmp_path):
    site = ("-c", write(tmp_path / "conf", "[snapshot]\nmax_age = 1h"), "--state-dir", tmp_path / "state",
            *pages.gpu_site(tmp_path))
    text = output(*site, "prometheus")
    reasons = {"turn": 3, "limit": 2, "unrunnable": 1, "held": 3, "deferred": 1, "suspended": 0, "other": 0}
    assert parts(text, 'glueq_queue_waiting_jobs_by_reason{queue="gpu",reason') == reasons
    assert parts(text, "glueq_cluster_waiting_jobs_by_reason{reason") == {**reasons, "turn": 7}
    assert parts(text, "glueq_cluster_nodes{state") == {
        "busy": 0, "free": 1, "idle": 1, "down": 3, "offline": 1, "other": 0}
    assert parts(text, "glueq_cluster_total_gpus_by_type{type") == {"a100": 4, pages.ODD_GPU: 2}
    assert parts(text, 'glueq_queue_free_gpus_by_type{queue="gpu",type') == {"a100": 3, pages.ODD_GPU: 2}
    assert "alice" not in text and "glueq_queue_nodes" not in text
    assert output(*site, "prometheus") == text


@pytest.mark.parametrize("name", ["slurm/busy", "slurm/awkward", "pbs/torque-busy", "pbs/openpbs-awkward"])
def test_the_reasons_add_up_to_the_waiting_jobs(name):
    text = output("--replay", DATA / name, "prometheus")
    reasons = parts(text, "glueq_cluster_waiting_jobs_by_reason{reason")
    assert sum(reasons.values()) == plain(text)["glueq_cluster_waiting_jobs"] > 0
    assert ("unknown" in reasons) == ("glueq_cluster_limited_jobs" not in plain(text))


@pytest.mark.parametrize("status", [0, 1])
def test_a_query_tells_its_time_and_duration_and_a_stored_answer_only_its_time(tmp_path, status):
    path = recordings.stand_ins(DATA / "slurm/busy-24.11", tmp_path / "bin", lambda argv, recorded: (
        f"sleep 0.2; cat {recorded}; exit {status}"))
    site = ("-c", write(tmp_path / "conf", f"[scheduler]\npath = {path}\n[snapshot]\nmax_age = 1h"),
            "--state-dir", tmp_path / "state")
    start = time.time()
    asked, stored = (plain(glueq(*site, "prometheus").stdout) for _ in range(2))
    assert asked["glueq_up"] == stored["glueq_up"] == 1 - status
    assert 0.2 <= asked[DURATION] <= time.time() - start and DURATION not in stored
    assert int(start) - 1 <= asked[ATTEMPT] <= stored[ATTEMPT] <= time.time()
