"""Debian's promtool, node_exporter and Prometheus."""

import contextlib
import json
import re
import socket
import subprocess
import time
import urllib.parse
import urllib.request

import pytest

from support import pages, recordings
from support.program import DATA, TOP, glueq, run, write

RULES = TOP / "contrib/prometheus/glueq.rules.yml"
BOARD = json.loads((TOP / "contrib/grafana/glueq.json").read_text())


@pytest.mark.parametrize("scenario", ["busy", "awkward", "down"])
def test_promtool_accepts_the_metrics(scenario):
    text = glueq("-c", DATA / "demo.conf", "--replay", DATA / "slurm" / scenario, "prometheus").stdout
    done = run("promtool", "check", "metrics", input=text)
    assert "glueq_up" in text and (done.returncode, done.stdout + done.stderr) == (0, "")


def test_promtool_accepts_odd_gpu_types(tmp_path):
    text = glueq(*pages.gpu_site(tmp_path), "prometheus").stdout
    done = run("promtool", "check", "metrics", input=text)
    assert "gpus_by_type" in text and (done.returncode, done.stdout + done.stderr) == (0, "")


# For each alert: series with a value a minute, a minute when it is quiet, one when it fires, and its text.
ALERTS = [
    ("BatchSchedulerNotAnswering", {'glueq_up{instance="a"}': "1x9 0x20"}, 14, 16, {"instance": "a"},
     "The scheduler on a does not answer; run glueq check there."),
    ("GlueqSnapshotStale", {'glueq_last_attempt_timestamp_seconds{instance="a"}': "0+60x5 300x30",
                            'glueq_last_attempt_timestamp_seconds{instance="b"}': "0+60x35"},
     15, 16, {"instance": "a"}, "glueq snapshot has not run on a for ten minutes."),
    ("GlueqMetricsMissing", {'glueq_up{instance="a"}': "1x9 stale", 'glueq_up{instance="b"}': "0x30"},
     19, 21, {"instance": "a"}, "There are no metrics of glueq from a."),
    ("GlueqMetricsMissing", {"up": "1x30"}, 9, 11, {}, "There are no metrics of glueq from any host."),
    ("BatchNodesDown", {'glueq_cluster_nodes{instance="a",state="down"}': "0x9 3x30",
                        'glueq_cluster_nodes{instance="a",state="offline"}': "5x40"},
     24, 26, {"instance": "a", "state": "down"}, "Nodes down: 3. Run glueq nodes --state down on a."),
    ("BatchQueueLeftProduction", {
        'glueq_queue_status{instance="a",queue="long",status="Production"}': "1x9 0x20",
        'glueq_queue_status{instance="a",queue="long",status="Queueing"}': "0x30",
        'glueq_queue_status{instance="a",queue="retired",status="Production"}': "0x30"},
     14, 16, {"instance": "a", "queue": "long", "status": "Production"},
     "The queue long on a has left Production."),
    ("BatchLongWait", {'glueq_queue_longest_wait_seconds{queue="long"}': "86400x9 90000x30"},
     24, 26, {"queue": "long"}, "A job in the queue long has waited for 1d 1h 0m 0s."),
]


def test_each_alert_fires_when_it_should_and_not_before(tmp_path):
    assert {alert[0] for alert in ALERTS} == set(re.findall(r"alert: (\w+)", RULES.read_text()))
    tests = [{
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "alert_rule_test": [
            {"alertname": alert, "eval_time": f"{quiet}m", "exp_alerts": []},
            {"alertname": alert, "eval_time": f"{fires}m",
             "exp_alerts": [{"exp_labels": labels, "exp_annotations": {"summary": summary}}]}],
    } for alert, series, quiet, fires, labels, summary in ALERTS]
    file = write(tmp_path / "tests.yml", json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    done = run("promtool", "test", "rules", file)
    assert done.returncode == 0, done.stdout + done.stderr


@contextlib.contextmanager
def server(program, *options):
    """Gives its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with subprocess.Popen([program, f"--web.listen-address={address}", *options],
                          stderr=subprocess.DEVNULL) as process:
        try:
            yield address
        finally:
            process.kill()


def get(address, path, until=""):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(900):
        with contextlib.suppress(OSError):
            if until in (text := direct.open(f"http://{address}{path}").read().decode()):
                return text
        time.sleep(0.1)
    pytest.fail(f"no answer to {path}")


def query(address, expression, until=""):
    path = "/api/v1/query?" + urllib.parse.urlencode({"query": expression})
    return json.loads(get(address, path, until))["data"]["result"]


@pytest.fixture(scope="module")
def exporter(tmp_path_factory):
    path = tmp_path_factory.mktemp("exporter")
    _, recording = pages.gpu_site(path, int(time.time()))
    config = write(path / "conf", f"[scheduler]\npath = {recordings.stand_ins(recording, path / 'bin')}\n"
                                  f"[snapshot]\nprometheus = {path}/g.prom\n[vo atlas]\nusers = *\n")
    assert glueq("-c", config, "snapshot").returncode == 0
    with server("prometheus-node-exporter", "--collector.disable-defaults", "--collector.textfile",
                f"--collector.textfile.directory={path}") as address:
        yield address


def test_node_exporter_serves_what_snapshot_writes(exporter):
    lines = get(exporter, "/metrics").splitlines()
    assert {"node_textfile_scrape_error 0", "glueq_up 1"} <= set(lines)
    assert 'glueq_queue_waiting_jobs{queue="gpu"} 10' in lines


def test_every_panel_and_alert_finds_its_metrics_in_prometheus(exporter, tmp_path):
    config = write(tmp_path / "prometheus.yml", json.dumps({"scrape_configs": [
        {"job_name": "node", "scrape_interval": "1s", "static_configs": [{"targets": [exporter]}]}]}))
    with server("prometheus", f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/data") as address:
        query(address, "glueq_up", until="glueq_up")

        def ask(expression):
            return query(address, expression.replace("$instance", exporter).replace("$queue", ".*"))

        shown = {}
        for panel in BOARD["panels"]:
            for target in panel["targets"]:
                results = ask(target["expr"])
                assert results, target["expr"]
                for result in results:
                    legend = re.sub("{{(.*?)}}", lambda label: result["metric"][label[1]],
                                    target["legendFormat"])
                    shown[panel["title"], legend] = float(result["value"][1])
        for variable in BOARD["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            assert label in ask(series)[0]["metric"]
        assert all(map(ask, set(re.findall(r"glueq_\w+", RULES.read_text()))))
    assert {("Nodes by state", "down"): 3, ("Why jobs wait", "limit"): 2, ("GPUs by type", "a100 free"): 3,
            ("Predicted and observed waits", "gpu observed"): 600,
            ("Queues out of production", "paused: Queueing"): 1}.items() <= shown.items()
