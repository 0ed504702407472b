"""Debian's promtool and node_exporter."""

import socket
import subprocess
import time
import urllib.request

import pytest

from support import recordings
from support.program import DATA, TOP, glueq, run, write


@pytest.mark.parametrize("scenario", ["busy", "awkward", "down"])
def test_promtool_accepts_the_metrics(scenario):
    text = glueq("-c", DATA / "demo.conf", "--replay", DATA / "slurm" / scenario, "prometheus").stdout
    done = run("promtool", "check", "metrics", input=text)
    assert "glueq_up" in text and (done.returncode, done.stdout + done.stderr) == (0, "")


def test_promtool_accepts_the_alerts():
    assert run("promtool", "check", "rules", TOP / "contrib/prometheus/glueq.rules.yml").returncode == 0


def scrape(port):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(300):
        try:
            return direct.open(f"http://127.0.0.1:{port}/metrics").read().decode().splitlines()
        except OSError:
            time.sleep(0.1)
    pytest.fail("node_exporter does not answer")


def test_node_exporter_serves_what_snapshot_writes(tmp_path):
    path = recordings.stand_ins(DATA / "slurm/busy", tmp_path / "bin")
    settings = f"[scheduler]\npath = {path}\n[snapshot]\nprometheus = {tmp_path}/g.prom"
    config = write(tmp_path / "conf", settings)
    assert glueq("-c", config, "snapshot").returncode == 0
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([
        "prometheus-node-exporter", f"--web.listen-address=127.0.0.1:{port}", "--collector.disable-defaults",
        "--collector.textfile", f"--collector.textfile.directory={tmp_path}",
    ], stderr=subprocess.DEVNULL) as exporter:
        try:
            lines = scrape(port)
        finally:
            exporter.kill()
    assert {"node_textfile_scrape_error 0", "glueq_up 1"} <= set(lines)
    assert 'glueq_queue_waiting_jobs{queue="long"} 35' in lines
