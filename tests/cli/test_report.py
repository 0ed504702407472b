"""The dashboard, read by a strict parser."""

import json
import os
import re
from urllib.parse import parse_qsl

import pytest

from support import clusters, history, pages, print_sge, recordings, schedulers
from support.history import DAY, NEW_YEAR
from support.pages import by_id, charts, highest, outlines, rows, text
from support.print_slurm import SINFO, SQUEUE
from support.program import DATA, assert_fails, by_name, figures, glueq, output, write

BUSY = DATA / "slurm/busy"
DEMO = ("--config", DATA / "demo.conf")
NOW = NEW_YEAR + 40 * DAY + 12 * 3600
HOUR = 3600
FULL_INSTANCE = f"<Queue-List>{print_sge.fields(name='ops@h', slots_used=8, slots_total=8)}</Queue-List>"


def report(*args):
    return pages.parse(output(*args, "report"))


def table(page, name="queues"):
    return [[text(cell) for cell in row] for row in by_id(page, name).iterfind(".//tbody/tr")]


def at(tmp_path, now, scenario="busy"):
    """Arguments for a recording as of `now`, with the state in tmp_path."""
    recording = tmp_path / f"{scenario}{now}"
    if not recording.exists():
        recordings.set_time(recordings.copy(DATA / "slurm" / scenario, recording), now)
    return "--replay", recording, "--state-dir", tmp_path / "state"


def past(page, span):
    return charts(page.find(f".//div[@class='cards two {span}']"))


def queue_past(page, name, span):
    """{figure: [the mean of each window, or None]}"""
    lists = parse_qsl(page.find(f".//option[@value='{name}']").get(f"data-{span}"))
    return {figure: [float(value) if value else None for value in values.split(",")]
            for figure, values in lists}


def gaps(page, span):
    """{windows before the last: seconds without a run}"""
    item = past(page, span)["Jobs"].find(".//li[@class='chart-gaps']")
    values = [] if item is None else item.get("data-values").split(",")[::-1]
    return {age: float(value) for age, value in enumerate(values) if value not in ("", "0")}


def steady(start, end, cores, step=600):
    return [(time, {"RunningCores": cores, "RunningJobs": 1}) for time in range(start, end, step)]


def small_cluster(tmp_path, jobs):
    """One node of 8 CPUs. A job is (state, cores, hours); a wider one has a higher priority."""
    node = clusters.Node("wn1", 8, "up", sum(job[1] for job in jobs if job[0] == "running"), ["q"])
    cluster = clusters.Cluster([clusters.Queue("q", "Production", None, [node])], [node], [], 1)
    for number, (state, cores, hours) in enumerate(jobs):
        runs = state == "running"
        cluster.jobs.append(clusters.Job(
            770001 + number, state, ["q"], cores, 1, 0, cluster.now - 60, cluster.now if runs else None,
            hours * HOUR, node if runs else None))
    return "--replay", schedulers.record("slurm", cluster, tmp_path / "small")


@pytest.mark.parametrize("seed", range(4))
def test_the_charts_and_the_table_give_a_random_clusters_true_figures(tmp_path, seed):
    cluster = clusters.random_cluster(seed, schedulers.PRINTERS["slurm"].FEATURES, jobs=1500)
    page = report("--replay", schedulers.record("slurm", cluster, tmp_path / "recording"))
    true = clusters.true_figures(cluster.jobs, cluster.nodes)
    for label, state in ("Running",) * 2, ("Queued",) * 2, ("Held",) * 2, ("Waiting (deferred)", "Deferred"):
        assert rows(by_id(page, "cores"))[label] == f"{true[state + 'Cores']:,}"
        assert rows(by_id(page, "jobs"))[label] == f"{true[state + 'Jobs']:,}"
    assert rows(by_id(page, "cores"))["Capacity"] == f"{sum(node.cpus for node in cluster.nodes):,}"
    assert rows(by_id(page, "nodes"))["Down"] == str(sum(node.state == "down" for node in cluster.nodes))
    squares = [path.get("d").count("M") for path in by_id(page, "nodes").iter("path")]
    assert squares == [int(count) for count in rows(by_id(page, "nodes")).values()]
    for queue, row in zip(cluster.queues, table(page), strict=True):
        true = clusters.true_figures([job for job in cluster.jobs if queue.name in job.queues], queue.nodes)
        assert row[:5] == [queue.name, queue.status, f"{true['RunningJobs']:,}", f"{true['WaitingJobs']:,}",
                           f"{true['FreeCPUs']:,} of {true['TotalCPUs']:,}"]


@pytest.mark.parametrize("name", ["openpbs-busy", "openpbs-awkward", "torque-busy", "torque-awkward"])
def test_the_charts_give_what_was_submitted_to_pbs(name):
    recording = DATA / "pbs" / name
    page = report("--replay", recording)
    labels = {"available": "Capacity", "waiting": "Waiting (deferred)", "free": "Partly free"}
    for chart in "cores", "nodes", "jobs":
        line = re.search(rf"^chart\.{chart} (.*)", (recording / "about.txt").read_text(), re.M)[1]
        true = {labels.get(key, key.capitalize().replace("_", " ")): f"{int(count):,}"
                for key, count in re.findall(r"(\w+)=(\d+)", line) if not key.startswith("finished")}
        assert len(true) >= 6 and true.items() <= rows(by_id(page, chart)).items()


def test_running_leaves_out_exiting_and_unknown_is_no_zero():
    jobs = rows(by_id(report("--replay", BUSY), "jobs"))
    assert (jobs["Running"], jobs["Exiting"], jobs["Other"], jobs["Finished"]) == ("12", "1", "0", "–")


def test_vos_and_response_times_are_the_published_ones():
    def seconds(cell):
        units = {"d": DAY, "h": HOUR, "m": 60, "s": 1}
        return None if cell == "–" else sum(int(part[:-1]) * units[part[-1]] for part in cell.split())

    queues = by_name(figures(*DEMO, "--replay", BUSY)["queues"]).values()
    views = [view for queue in queues for view in (queue, *queue["vos"])]
    shown = table(report(*DEMO, "--replay", BUSY))
    assert {"atlas", "long"} <= {row[0] for row in shown} and "ops" not in {row[0] for row in shown}
    for view, row in zip(views, shown, strict=True):
        assert (row[0], row[3]) == (view["name"], str(view["WaitingJobs"]))
        assert list(map(seconds, row[6:10])) == pytest.approx([view[name] for name in (
            "EstimatedResponseTime", "WorstResponseTime", "RecentWait", "LongestWait")], rel=0.05)


def test_a_large_cluster_gives_a_small_page(tmp_path):
    cluster = clusters.random_cluster(1, frozenset({"queues", "down"}), 3000, 200, 2000, groups=50)
    config = write(tmp_path / "conf", schedulers.vo_sections(cluster))
    html = output("-c", config, "--replay", schedulers.record("slurm", cluster, tmp_path / "big"), "report")
    page = pages.parse(html)
    assert len(html) < 300_000 and len(by_id(page, "queues").findall(".//tbody")) == 200
    assert sum(path.get("d").count("M") for path in by_id(page, "nodes").iter("path")) == 250
    _, *vos, rest = [[text(cell) for cell in row] for row in page.find(".//tbody")]
    jobs = [sum(job.queues == ["q0"] and job.group == vo for job in cluster.jobs) for vo in range(50)]
    assert [int(vo[2]) + int(vo[3]) for vo in vos] == sorted(jobs, reverse=True)[:len(vos)]
    assert rest == [f"and {50 - len(vos)} more"]


def test_a_large_site_with_its_history_stays_under_2_mb(tmp_path):
    cluster, site = pages.large_site(tmp_path)
    html = output(*site, "report")
    page = pages.parse(html)
    assert len(html.encode()) < 2_000_000 and len(table(page)) == 50 * 21
    assert all(len(queue_past(page, queue.name, "month")) == 7 for queue in cluster.queues)
    starting = {queue.name: queue.max_walltime or 99 * DAY for queue in cluster.queues
                if queue.status in ("Production", "Draining")}
    stopped = sum(job.tasks for job in cluster.jobs if job.state == "queued"
                  and all(starting.get(name, 0) < job.walltime for name in job.queues))
    assert rows(by_id(page, "waiting"))["Their queue is stopped"] == f"{stopped:,}"
    assert sum(int(row[1].replace(",", "")) for row in table(page, "out-of-service")) == sum(
        node.state != "up" for node in cluster.nodes)


def test_nodes_gpus_memory_and_why_jobs_wait(tmp_path):
    html = output(*pages.gpu_site(tmp_path), "report")
    page = pages.parse(html)
    assert table(page, "out-of-service") == [
        ["down", "3", "16 CPUs, 64.0 GiB", "wn[001-003]", pages.ODD_REASON],
        ["offline", "1", "16 CPUs, 64.0 GiB", "wn<i>4", "fan"]]
    assert rows(by_id(page, "gpus")) == {
        "a100": "3 of 4", pages.ODD_GPU: "2 of 2",
        "Held by running jobs": "1", "Asked for by queued jobs": "12"}
    assert "124 GiB free of 128 GiB" in text(by_id(page, "memory"))
    assert table(page)[0][8:] == ["10m", "20m", "5 of 6", "60.0 GiB", "1d"]
    assert list(rows(by_id(page, "waiting")).items()) == [
        ("Their turn, or free nodes", "3"), ("Resources", "3"),
        ("A limit is reached", "2"), ("QOSMaxJobsPerUserLimit", "2"), ("No node can run them", "1"),
        ("Their queue is stopped", "4"), ("PartitionDown", "4"),
        ("A hold or a dependency", "3"), ("JobHeldUser", "3"), ("A set time", "1"), ("BeginTime", "1")]
    assert "alice" not in html


@pytest.mark.parametrize("name", ["slurm/busy", "slurm/awkward", "pbs/torque-busy", "pbs/openpbs-awkward"])
def test_the_causes_add_up_to_the_waiting_jobs(name):
    causes = by_id(report("--replay", DATA / name), "waiting").iterfind(".//dl/div")
    assert sum(int(text(row[1])) for row in causes if not row.get("class")) == (
        figures("--replay", DATA / name)["cluster"]["WaitingJobs"])


def assert_hidden(done):
    said = text(by_id(pages.parse(done.stdout), "outage"))
    assert done.returncode == 1 and said.startswith("Jobs are hidden from glueq")
    assert "not answering" not in done.stdout and "No answer" not in done.stdout


@pytest.mark.parametrize("name, answers", [
    ("pbs/openpbs-busy-private", {}),
    ("pbs/torque-busy-private", {}),
    ("condor/busy", {"q.tsv": ""}),
    ("lsf/ibm-constructed", {"bjobs-o-lsf10.out": "No unfinished job found\n"}),
    ("sge/idle", {"qstat-full.xml": print_sge.document([], [])}),
    ("sge/idle", {"qstat-full.xml": print_sge.document([FULL_INSTANCE], [])}),
])
def test_hidden_jobs_are_not_blamed_on_silence(tmp_path, name, answers):
    recording = recordings.copy(DATA / name, tmp_path / "private")
    for file, answer in answers.items():
        write(recording / file, answer)
    assert_hidden(glueq("--replay", recording, "report"))


def test_a_filter_in_sge_qstat_hides_jobs(tmp_path):
    commands = recordings.stand_ins(DATA / "sge/idle", tmp_path / "bin")
    (tmp_path / "default/common").mkdir(parents=True)
    write(tmp_path / "default/common/sge_qstat", "-q short\n")
    assert_hidden(glueq("report", env={"PATH": str(commands), "SGE_ROOT": str(tmp_path)}))


def test_a_stored_failure_still_tells_of_hidden_jobs(tmp_path):
    recording = recordings.make(tmp_path / "private", [
        (SQUEUE, ""), (SINFO, "q|up|1-00:00:00|n/a|64/0/0/64|32000|0|allocated|wn1\n")])
    (tmp_path / "state").mkdir()
    options = ("-c", write(tmp_path / "conf", "[snapshot]\nmax_age = 1h\n"), "--replay", recording,
               "--state-dir", tmp_path / "state")
    assert_fails(glueq(*options, "json"), "PrivateData")
    done = glueq(*options, "report")
    assert " ago)" in done.stderr
    assert_hidden(done)


def test_a_full_node_that_drains_is_shown_alike_by_the_page_and_by_nodes(tmp_path):
    options = pages.gpu_site(tmp_path)
    for path in options[1].iterdir():
        write(path, re.sub(r"(gpu1 Arch=x86_64) CPUAlloc=4 (.*)MIXED(.*)",
                           r"\1 CPUAlloc=16 \2ALLOCATED+DRAIN\3Reason=new kernel", path.read_text())
              .replace("RUNNING|4|", "RUNNING|16|"))
    assert [figures(*options)["cluster"][name] for name in ("BusyNodes", "OfflineNodes")] == [1, 1]
    on_page = [(row[0], row[-1], row[-2]) for row in table(report(*options), "out-of-service")]
    assert on_page[1:] == [("offline", "fan", "wn<i>4"), ("busy, draining", "new kernel", "gpu1")]
    lines = output(*options, "nodes", "--state=down,offline").splitlines()
    listed = [re.split("  +", line) for line in lines]
    assert [(row[0], *row[-2:]) for row in listed[1:]] == on_page
    busy, = json.loads(output(*options, "nodes", "--state=busy", "--json"))["groups"]
    assert (busy["state"], busy["draining"], busy["reason"]) == ("busy", True, "new kernel")


def test_the_plan_sets_off_a_backfilled_job_and_names_nobody(tmp_path):
    jobs = [("running", 4, 2), ("queued", 8, 1), ("queued", 2, 1), ("held", 1, 1)]
    html = output(*small_cluster(tmp_path, jobs), "report")
    plan = by_id(pages.parse(html), "plan")
    assert rows(plan) == {"In turn": "1", "Backfilled": "1", "not eligible": "1"}
    shapes = outlines(charts(plan)["Cores over time"])
    # Of four hours: the small job lies on the running one for the first, the wide one takes the third.
    assert [x for x, cores in shapes["Backfilled"][0] if round(cores) == 6] == [0, 0.25]
    assert {x for x, cores in shapes["Planned in turn"][0] if round(cores) == 8} == {0.5, 0.75}
    assert not re.search("vo0|77000|61000", html)


def test_the_plan_keeps_to_an_arrays_throttle(tmp_path):
    """--array 1-8%1 on 8 idle CPUs."""
    recording = recordings.make(tmp_path / "array", [
        (SQUEUE, f"7|1-8%1|q|PENDING|1|1|1:00:00|{NOW - 99}|{NOW - 99}|N/A|1|0|None\n"),
        (SINFO, "q|up|1-00:00:00|n/a|0/8/0/8|32000|0|idle|wn1\n")], now=NOW)
    shapes = outlines(charts(by_id(report("--replay", recording), "plan"))["Cores over time"])
    assert max(round(cores) for _, cores in shapes["Planned in turn"][0]) == 1


def test_an_idle_cluster_without_state():
    page = report("--replay", DATA / "slurm/idle")
    assert "No job runs or waits" in text(by_id(page, "plan"))
    assert "No history is kept" in text(by_id(page, "history"))


def test_hostile_names_stay_text(tmp_path):
    page = report(*pages.hostile_site(tmp_path))
    assert sorted(row[0] for row in table(page) if row[1]) == sorted(pages.HOSTILE_NAMES)
    assert text(page.find(".//title")) == text(page.find(".//h1")) == "</title><b>&site"
    assert len(page.findall(".//script")) == 1


@pytest.mark.parametrize("later", [60, 2 * DAY])
def test_an_outage_shows_the_history_and_no_current_figure(tmp_path, later):
    pages.write_history(tmp_path / "state", steady(NOW - DAY, NOW, 40))
    assert glueq(*at(tmp_path, NOW), "snapshot").returncode == 0
    done = glueq(*at(tmp_path, NOW + later, "down"), "report")
    page = pages.parse(done.stdout)
    assert done.returncode == 1 and "Unable to contact" in done.stderr
    assert "Unable to contact" not in done.stdout
    assert "last good answer came on 2025-02-10 12:00:00 UTC" in text(by_id(page, "outage"))
    assert [by_id(page, name) for name in ("cores", "queues", "plan")] == [None] * 3
    assert highest(past(page, "week")["Cores in use"])["Running"] == pytest.approx(40, abs=7)


def test_output_replaces_a_file_also_in_an_outage(tmp_path):
    path = write(tmp_path / "index.html", "old")
    assert output("--replay", BUSY, "report", "--output", path, umask=0o077) == ""
    assert path.read_text() == output("--replay", BUSY, "report") and path.stat().st_mode & 0o777 == 0o644
    assert_fails(glueq("--replay", DATA / "slurm/down", "report", "--output", path), "Unable to contact")
    assert by_id(pages.parse(path.read_text()), "outage") is not None
    assert os.listdir(tmp_path) == ["index.html"]


def test_output_that_cannot_be_replaced(tmp_path):
    assert_fails(glueq("--replay", BUSY, "report", "--output", tmp_path / "no/page"), "cannot write")
    os.mkfifo(tmp_path / "pipe")
    assert_fails(glueq("--replay", BUSY, "report", "--output", tmp_path / "pipe"), "plain file", status=2)


def test_each_span_shows_its_own_past_and_an_outage_is_a_gap(tmp_path):
    pages.write_history(tmp_path / "state", [
        *steady(NOW - 33 * DAY, NOW - 30 * DAY, 999), *steady(NOW - 30 * DAY, NOW - 7 * DAY, 80),
        *steady(NOW - 7 * DAY, NOW - DAY, 50), *steady(NOW - DAY, NOW - 12 * HOUR, 20),
        (NOW - 12 * HOUR, None), *steady(NOW - 6 * HOUR, NOW + 1, 10)])
    page = report(*at(tmp_path, NOW))
    for span, cores in ("day", 20), ("week", 50), ("month", 80):
        assert highest(past(page, span)["Cores in use"]) == {"Running": pytest.approx(cores, rel=0.01)}
    runs = outlines(past(page, "day")["Cores in use"])["Running"]
    assert [(min(run)[0], max(run)[0]) for run in runs] == [(0, 0.5), (0.75, 1)]


def test_each_queue_has_its_own_past_also_in_an_outage(tmp_path):
    def sample(time):
        queues = {"long": {"WaitingJobs": 30 if time < NOW - 90 * 60 else 5, "RunningGPUs": 0},
                  "ops": {"WaitingJobs": 1}}
        if NOW - 2 * DAY <= time < NOW - DAY:
            queues["short"] = {"RecentWait": 7200}
        return time, {"RunningJobs": 1, "queues": queues}

    pages.write_history(tmp_path / "state", map(sample, range(NOW - 3 * DAY, NOW, 600)))
    for scenario in "busy", "down":
        page = pages.parse(glueq(*DEMO, *at(tmp_path, NOW, scenario), "report").stdout)
        assert queue_past(page, "long", "day") == {"WaitingJobs": [30] * 135 + [5] * 9}
        assert queue_past(page, "long", "week") == {"WaitingJobs": [None] * 96 + [30] * 70 + [17.5, 5]}
        assert queue_past(page, "short", "month") == {"RecentWait": [None] * 112 + [7200] * 4 + [None] * 4}
        assert page.find(".//option[@value='ops']") is None  # it is hidden


def test_a_gap_of_a_few_minutes_shows_in_every_span(tmp_path):
    failed, missed = NOW - 2 * HOUR + 120, NOW - 480
    pages.write_history(tmp_path / "state", [
        (time, None if failed <= time < failed + 120 else sample)
        for time, sample in steady(NOW - DAY, NOW, 1, 60) if not missed <= time < missed + 180])
    page = report(*at(tmp_path, NOW))
    assert [gaps(page, span) for span in ("day", "week", "month")] == [
        {0: 180, 11: 120}, {0: 180, 1: 120}, {0: 300}]
    assert len(past(page, "day")["Nodes"].findall(".//svg[@viewBox]/rect[@class='chart-gap']")) == 2


@pytest.mark.parametrize("step, stale_after, limit", [
    (60, "1d", 150), (300, "1d", 450), (HOUR, "1d", 5400), (300, "6m", 360), (None, "1d", 600),
])
def test_the_page_expects_its_successor_at_the_usual_interval(tmp_path, step, stale_after, limit):
    if step:
        pages.write_history(tmp_path / "state", steady(NOW - 3 * step, NOW + 1, 1, step))
    config = write(tmp_path / "conf", f"[snapshot]\nstale_after = {stale_after}")
    assert by_id(report("-c", config, *at(tmp_path, NOW)), "age").get("data-limit") == str(limit)


def test_runs_that_are_a_little_late_are_no_gap(tmp_path):
    samples = steady(NOW - DAY, NOW, 1, 60)
    pages.write_history(tmp_path / "state", [(time + time % 7 * 8, sample) for time, sample in samples])
    assert gaps(report(*at(tmp_path, NOW)), "day") == {}


def test_past_jobs_are_not_counted_twice(tmp_path):
    sample = {"RunningJobs": 10, "ExitingJobs": 4, "OtherJobs": 5, "TransitioningJobs": 2, "DeferredJobs": 3}
    pages.write_history(tmp_path / "state", [(NOW - 600, sample), (NOW, sample)])
    assert highest(past(report(*at(tmp_path, NOW)), "day")["Jobs"]) == pytest.approx(
        {"Running": 6, "Exiting": 10, "Waiting (deferred)": 13, "Transitioning": 15, "Other": 18}, abs=0.05)


def test_the_cache_never_changes_the_page(tmp_path):
    state, cache = tmp_path / "state", tmp_path / "state/report.cache"
    pages.write_history(state, [(time, {"RunningCores": time // 600 % 37, "RunningJobs": 1, "queues": {
        "long": {"WaitingJobs": time // 7200 % 37}, **({"short": {"TotalCPUs": 8}} if time % 7 else {})}})
        for time in range(NOW - 3 * DAY, NOW + DAY, 600) if time % 11])

    def history_at(now):
        return re.search('<section id="history">.*', output(*at(tmp_path, now), "report"), re.S)[0]

    def check(now):
        cached = history_at(now)
        cache.unlink()
        assert history_at(now) == cached
        return cached

    history_at(NOW + 1)
    written = cache.stat().st_mtime_ns
    history_at(NOW + 599)
    assert cache.stat().st_mtime_ns == written
    # The same window, the next, over midnight, and a clock that is stepped back.
    for later in 60, 600, 5 * HOUR, 12 * HOUR, 12 * HOUR + 600, 600, 0:
        before = check(NOW + later)
    for damage in (lambda old: old[:100], lambda old: b"\2" + old[1:], lambda old: old[:-9] + b"x" * 9):
        whole = cache.read_bytes()
        cache.write_bytes(damage(whole))
        assert history_at(NOW) == before and cache.read_bytes() == whole
    history.write_day(state / "history", 39, "")
    assert check(NOW) != before


def test_a_damaged_history_costs_a_warning(tmp_path):
    pages.write_history(tmp_path / "state", steady(NOW - 3 * DAY, NOW + 1, 40))
    recordings.edit(tmp_path / "state/history/2025/38.log", "C cluster {", "C cluster ?")
    done = glueq(*at(tmp_path, NOW), "report")
    assert done.returncode == 0 and "38.log" in done.stderr
    assert len(outlines(past(pages.parse(done.stdout), "week")["Cores in use"])["Running"]) == 2
