"""`glueq report --job`: the page of one job, from the meter's log."""

import gzip
import json

import pytest

from support import pages
from support.pages import JOB_LOG, by_id, charts, highest, job_lines, outlines, rows, text
from support.program import BUILD, assert_fails, glueq, output, run

LINES = JOB_LOG.read_text().splitlines(keepends=True)
MIB = 1 << 20


def draw(lines):
    return glueq("report", "--job", "-", input="".join(lines))


def page_of(lines):
    done = draw(lines)
    assert (done.returncode, done.stderr) == (0, "")
    return pages.parse(done.stdout)


def leads(page):
    return [text(card.find("p/b")) for card in by_id(page, "use")]


def test_a_whole_log_agrees_with_its_summary():
    page, summary = page_of(LINES), json.loads(LINES[-1])
    assert leads(page) == [f"{share:.0%}" for share in (
        summary["cpu_efficiency"], summary["peak_memory_anon_bytes"] / summary["booked_memory_bytes"],
        summary["walltime_efficiency"])]
    assert "Job 48213" in text(page.find(".//header")) and "Exit status 0" in text(page.find(".//header"))
    assert rows(page)["Peak"] == f"{summary['peak_memory_bytes'] / MIB:.0f} MiB"
    assert highest(charts(page)["CPU"]) == pytest.approx({"Busy": 1.9, "Booked": 2}, abs=0.02)
    assert highest(charts(page)["GPU use"]) == pytest.approx({"GPU 0": 94, "GPU 1": 36}, abs=0.2)
    assert highest(charts(page)["Memory"])["Anonymous"] == pytest.approx(
        summary["peak_memory_anon_bytes"] / MIB, abs=2)
    assert "simulate.sh" not in text(page)


def test_a_log_cut_by_sigkill_still_draws():
    page, last = page_of([*LINES[:20], LINES[20][:700]]), json.loads(LINES[19])
    assert "The log has no end" in text(page) and "Exit status" not in text(page)
    assert leads(page)[0] == f"{last['cpu_seconds'] / last['elapsed_seconds'] / 2:.0%}"
    assert rows(page)["Peak"] == f"{last['memory_peak_bytes'] / MIB:.0f} MiB" and "CPU" in charts(page)


def test_a_summary_alone_has_figures_and_no_charts():
    page = page_of(LINES[-1:])
    assert leads(page) == ["35%", "24%", "22%"] and charts(page) == {}


@pytest.mark.parametrize("ending, words", [
    ({"exit_status": 3}, "Exit status 3"),
    ({"exit_status": 143, "exit_reason": "signal", "signal": 15}, "Killed by signal 15"),
    ({"exit_status": 137, "exit_reason": "out_of_memory", "signal": 9}, "Out of memory"),
    ({"exit_status": 143, "exit_reason": "walltime", "signal": 15}, "Out of wall time"),
])
def test_how_it_ended(ending, words):
    page = page_of([json.dumps({**json.loads(LINES[-1]), **ending})])
    assert text(page.find(".//span[@class='pill bad']")) == words


def test_a_week_gives_a_small_page_that_keeps_a_short_peak():
    def change(elapsed):
        spike = {"memory_bytes": 1500 * MIB} if elapsed == 300000 else {}
        return {"cpu_cores": 2 * (elapsed // 60 % 2), **spike}

    done = draw(job_lines(range(60, 7 * 86400 + 1, 60), change))
    drawn = charts(pages.parse(done.stdout))
    assert len(done.stdout) < 60_000
    assert highest(drawn["CPU"])["Busy"] == pytest.approx(1, abs=0.05)
    x, top = max(outlines(drawn["Memory"])["Page cache and other"][0], key=lambda point: point[1])
    assert (x, top) == pytest.approx((300000 / (7 * 86400), 1500), rel=0.01)


def test_a_log_of_the_real_meter_without_a_booking(tmp_path):
    run(BUILD / "glueq-meter", "--log", tmp_path / "log", "--interval", "0.1", "--", "sh", "-c",
        "sleep 0.3; exit 7", env={"CUDA_VISIBLE_DEVICES": ""})
    page = page_of((tmp_path / "log").read_text())
    assert "Exit status 7" in text(page) and rows(page)["Time booked"] == "–"
    assert highest(charts(page)["Processes and threads"])["Processes"] >= 1


@pytest.mark.parametrize("end_s, busy", [(10.05, 2), (10.9, 1)], ids=["too short for a rate", "from totals"])
def test_last_interval_is_not_drawn_as_zero(end_s, busy):
    def change(elapsed):
        return {"cpu_cores": 2, "cpu_seconds": 2 * elapsed, "memory_bytes": 300 * MIB,
                "memory_anon_bytes": 300 * MIB, "processes": 4}

    gone = {**json.loads(next(job_lines([end_s]))), "cpu_seconds": 20 + (end_s - 10), "memory_bytes": 0,
            "memory_anon_bytes": 0, "processes": 0}
    del gone["cpu_cores"]
    drawn = charts(page_of([*job_lines(range(2, 11, 2), change), json.dumps(gone)]))
    for chart, label, level in (("CPU", "Busy", busy), ("Memory", "Anonymous", 300),
                                ("Processes and threads", "Processes", 4)):
        (run,) = outlines(drawn[chart])[label]
        assert max(run) == pytest.approx((1, level), rel=0.02)


def test_hostile_text_and_numbers():
    name = "<script>\"}{\\&"
    odd = {"job_id": name, "queue": name, "host": name, "booked_cores": 0, "booked_memory_bytes": 1e-300,
           "time": 1e18, "cpu_cores": 1e300, "threads": -4, "memory_bytes": "x", "processes": [{}],
           "gpus": [{"index": index, "name": name, "utilization": 1e17} for index in range(40)]}
    done = draw(job_lines([0, 1, 1, 1e9], lambda elapsed: odd))
    page = pages.parse(done.stdout)
    assert text(page.find(".//h1")) == f"Job {name}" and rows(page)["GPU 15"] == name
    assert page.find(".//script") is None and "nan" not in done.stdout and "inf" not in done.stdout


def test_damaged_lines_are_left_out_and_counted():
    done = draw([*LINES[:5], LINES[5][:90] + "\n", "\0\0\0\n", *LINES[6:]])
    assert done.returncode == 0 and "damaged lines left out: 2" in done.stderr
    assert "Lines left out: 2" in text(pages.parse(done.stdout))


def test_gzip_and_output(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(JOB_LOG.read_bytes()))
    assert output("report", "--job", tmp_path / "log.gz", "--output", tmp_path / "page", umask=0o077) == ""
    assert (tmp_path / "page").read_text() == draw(LINES).stdout
    assert (tmp_path / "page").stat().st_mode & 0o777 == 0o600
    log = tmp_path / "log.gz"
    assert_fails(glueq("report", "--job", log, "--output", log), "the log", status=2)


def test_what_is_no_log_is_refused(tmp_path):
    assert_fails(glueq("report", "--job", tmp_path / "absent"), "absent", "No such file")
    assert_fails(glueq("report", "--job", tmp_path), "Is a directory")
    assert_fails(draw([]), "no sample")
    assert_fails(draw(["hello\n"]), "no sample")
    assert_fails(draw(LINES + LINES), "line 29", "one run")
    assert_fails(draw([LINES[0].replace('"version":1', '"version":2')]), "version 2")
