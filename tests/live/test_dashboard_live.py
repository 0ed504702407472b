"""The pages of `glueq report` in headless Chromium."""

import functools
import http.server
import json
import os
import shutil
import threading
import time

import pytest
from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from support import browser, clusters, pages, recordings
from support.history import DAY
from support.program import DATA, figures, glueq

BUSY = DATA / "slurm/busy"
NOW = recordings.time_of(BUSY)
NAMES = ("busy", "idle", "big", "outage", "hostile", "gpus", "large", "job", "tasks")

# Elements that stick out of the screen, and cells whose text does not fit.
OVERFLOWING = """return [...document.querySelectorAll('body *')].filter(element => {
    const box = element.getBoundingClientRect();
    return box.width > 0 && (box.left < 0 || box.right > innerWidth ||
        element.matches('td, th, .card') && element.scrollWidth > element.clientWidth + 1);
}).map(element => element.outerHTML.slice(0, 80))"""

# The lowest contrast of any text against the nearest background, as WCAG 2 defines it.
LEAST_CONTRAST = """
const luminance = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(value => value / 255)
    .map(value => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4)
    .reduce((sum, value, i) => sum + value * [0.2126, 0.7152, 0.0722][i], 0.05);
const behind = element => (colour => colour.startsWith('rgba') ? behind(element.parentElement) : colour)(
    getComputedStyle(element).backgroundColor);
return Math.min(...[...document.querySelectorAll('h1, p, b, dt, dd, th, td, li, label, span, text')]
    .map(element => luminance(getComputedStyle(element).color) / luminance(behind(element)))
    .map(ratio => Math.max(ratio, 1 / ratio)))"""


@pytest.fixture(scope="module")
def driver():
    with browser.chromium() as chromium:
        yield chromium


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    path = tmp_path_factory.mktemp("pages")
    pages.write_history(path / "state", pages.made_up_month(figures("--replay", BUSY)["cluster"], NOW))
    # In the last hour, runs failed for three minutes, and then the queue's waits rose.
    pages.write_history(path / "gpu-state", [(NOW - age, None if 1800 < age <= 1980 else {
        "RunningJobs": 7, "RunningCores": 9, "queues": {"gpu": {
            "RunningJobs": 4, "WaitingJobs": 1200, "RunningGPUs": 3, "RecentWait": 90,
            "EstimatedResponseTime": 9000 if age <= 1800 else 60}}}) for age in range(DAY // 2, -1, -60)])
    demo = "--config", DATA / "demo.conf"
    for name, args in {
        "busy": (*demo, "--state-dir", path / "state", "--replay", BUSY),
        "idle": ("--replay", DATA / "slurm/idle"),
        "big": (*demo, "--replay", DATA / "slurm/big"),
        "outage": ("--state-dir", path / "state", "--replay", DATA / "slurm/down"),
        "hostile": pages.hostile_site(path),
        "gpus": ("--state-dir", path / "gpu-state", *pages.gpu_site(path, NOW)),
        "large": pages.large_site(path)[1],
        "job": ("--job", pages.JOB_LOG),
        "tasks": ("--job", pages.task_logs(path)),
    }.items():
        done = glueq(*args, "report", "--output", path / f"{name}.html")
        assert done.returncode == (name == "outage"), done.stderr
    return path


def find(driver, selector):
    return driver.find_element("css selector", selector)


def texts(driver, selector):
    """Of the elements that are shown."""
    return driver.execute_script(
        "return [...document.querySelectorAll(arguments[0])]"
        ".filter(one => one.checkVisibility()).map(one => one.textContent)", selector)


def wait_for(driver, script):
    WebDriverWait(driver, 60, 0.1, [WebDriverException]).until(lambda _: driver.execute_script(script))


def sort_by(driver, heading):
    driver.find_element("xpath", f"//th/button[.='{heading}']").click()


def values_shown(driver):
    return dict(zip(texts(driver, "#readout dt"), texts(driver, "#readout dd")))


@pytest.mark.parametrize("name", NAMES)
def test_a_page_asks_for_nothing_and_logs_no_error(driver, site, name):
    driver.get("about:blank")
    driver.get_log("performance")
    browser.show(driver, site / f"{name}.html", NOW)
    events = [json.loads(entry["message"])["message"] for entry in driver.get_log("performance")]
    urls = {event["params"]["request"]["url"] for event in events
            if event["method"] == "Network.requestWillBeSent"}
    assert urls - {"data:,"} == {(site / f"{name}.html").as_uri()}
    assert driver.get_log("browser") == []


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("width", [320, 390, 768, 1024, 1400])
def test_nothing_overflows(driver, site, name, width):
    browser.show(driver, site / f"{name}.html", NOW, width)
    assert driver.execute_script("return [innerWidth, document.documentElement.scrollWidth]") == [width] * 2
    assert driver.execute_script(OVERFLOWING) == []
    if name in ("hostile", "gpus", "large"):
        driver.execute_script("document.querySelectorAll('[type=checkbox]').forEach(box => box.checked = 1);"
                              "document.querySelector('.queue button')?.click()")
        assert driver.execute_script(OVERFLOWING) == []


@pytest.mark.parametrize("name", ["busy", "outage", "gpus", "job"])
def test_light_and_dark_are_both_legible(driver, site, name):
    papers = set()
    for scheme in "light", "dark":
        browser.show(driver, site / f"{name}.html", NOW, scheme=scheme)
        papers.add(find(driver, "body").value_of_css_property("background-color"))
        assert driver.execute_script(LEAST_CONTRAST) >= 4.5
    assert len(papers) == 2


def test_hostile_names_stay_text(driver, site):
    browser.show(driver, site / "hostile.html", NOW)
    names = [cell.text for cell in driver.find_elements("css selector", ".queue th")]
    assert sorted(names) == sorted(pages.HOSTILE_NAMES)
    assert driver.title == "</title><b>&site" and driver.find_elements("css selector", "img") == []
    browser.show(driver, site / "gpus.html", NOW)
    assert pages.ODD_REASON in texts(driver, "td") and pages.ODD_GPU in texts(driver, "dt")
    assert driver.find_elements("css selector", "img") == []


@pytest.mark.parametrize("width", [390, 1400])
def test_the_large_sites_tables_sort_and_filter(driver, site, width):
    browser.show(driver, site / "large.html", clusters.NOW, width)
    cluster = clusters.random_cluster(*pages.LARGE_CLUSTER)
    waiting = sorted(clusters.true_figures([job for job in cluster.jobs if queue.name in job.queues], [])
                     ["WaitingJobs"] for queue in cluster.queues)
    for order in waiting[::-1], waiting:
        sort_by(driver, "Waiting")
        assert list(map(int, texts(driver, ".queue > :nth-child(4)"))) == order
    sort_by(driver, "Queue")
    assert texts(driver, ".queue > th") == [f"q{number}" for number in range(50)]
    if width < 1000:
        find(driver, "[for=resources]").click()
    sort_by(driver, "Max wall time")
    assert list(dict.fromkeys(texts(driver, ".queue > :last-child"))) == ["no limit", "5d", "1d", "1h"]

    find(driver, "#find-queue").send_keys("Q49 vo17")
    assert texts(driver, "#queues tbody th") == ["q49", "vo17"]
    find(driver, "#find-queue").send_keys("x")
    assert texts(driver, "#queues tbody th, .no-match") == ["Nothing matches."]
    find(driver, "#find-node").send_keys([node.name for node in cluster.nodes if node.state == "down"][77])
    assert texts(driver, "#out-of-service .pill") == ["down"]


def test_waits_sort_by_their_length_and_unknown_ones_last(driver, site):
    browser.show(driver, site / "busy.html", NOW)
    queues = figures("-c", DATA / "demo.conf", "--replay", BUSY)["queues"]
    waits = [queue["WorstResponseTime"] for queue in queues]
    names = texts(driver, ".queue > th")
    assert None in waits
    for sign in -1, 1:
        sort_by(driver, "Worst wait")
        assert texts(driver, ".queue > th") == [name for name, _ in sorted(
            zip(names, waits), key=lambda pair: (pair[1] is None, sign * (pair[1] or 0)))]


def test_a_node_is_found_inside_a_range(driver, site):
    browser.show(driver, site / "gpus.html", NOW)
    find(driver, "#find-node").send_keys("wn002")
    assert texts(driver, ".names") == ["wn[001-003]"]


def test_a_queues_values_show_under_the_keyboard_the_pointer_and_a_finger(driver, site):
    browser.show(driver, site / "gpus.html", NOW, 390)
    find(driver, ".queue button").click()
    assert texts(driver, "#history .chart-title") == [
        "Cores in use: gpu", "Jobs: gpu", "Waits: gpu", "GPUs in use: gpu"]
    _, jobs, waits, gpus = driver.find_elements("css selector", ".day .queue-chart .chart-frame")
    # The line of 9,000 s stands at that height on an axis that ends at 150 minutes.
    assert waits.find_elements("css selector", "g[text-anchor=end] text")[-1].text == "150m"
    assert waits.find_element("css selector", ".chart-c1").get_attribute("d").endswith(" 1000.0,0.0")

    waits.send_keys(Keys.END)
    assert values_shown(driver) == {"Predicted": "2h 30m", "Observed": "1m 30s"}
    last = (NOW - 1) // 600 * 600
    assert texts(driver, "#readout b")[0].startswith(time.strftime("%a, %d %b %H:%M", time.gmtime(last)))
    waits.send_keys(Keys.ARROW_LEFT * (last // 600 - (NOW - 1890) // 600))
    assert "Runs failed or missed" in values_shown(driver)
    waits.send_keys(Keys.PAGE_UP)
    assert values_shown(driver) == {"Predicted": "1m", "Observed": "1m 30s"}

    driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", jobs)
    for offset, shown in (60, ["4", "1,200"]), (-60, ["–", "–"]):
        ActionChains(driver, 0).move_to_element_with_offset(jobs, offset, 0).perform()
        assert values_shown(driver) == dict(zip(["Running", "Waiting"], shown))

    box = driver.execute_script(
        "arguments[0].scrollIntoView(); return arguments[0].getBoundingClientRect()", gpus)
    for kind, points in ("touchStart", [{"x": box["right"] - 40, "y": box["y"] + 90}]), ("touchEnd", []):
        driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    wait_for(driver, "return document.querySelector('#readout dd')?.textContent === '3'")

    Select(find(driver, "#queue")).select_by_index(0)
    driver.find_elements("css selector", ".day .chart-frame")[3].send_keys(Keys.END)
    assert values_shown(driver) == {"Running": "7"} and driver.get_log("browser") == []


@pytest.fixture
def web(tmp_path):
    """The address of tmp_path."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_it_reloads_with_the_readers_choices_but_not_into_an_error(driver, site, tmp_path, web):
    page = shutil.copy(site / "busy.html", tmp_path / "index.html")
    browser.show(driver, web, NOW)
    sort_by(driver, "Waiting")
    find(driver, "[for=vos]").click()
    find(driver, "[for=week]").click()
    Select(find(driver, "#queue")).select_by_value("long")
    find(driver, "#find-queue").send_keys("production")
    chosen = "#queues tbody th, .week .chart-title, [aria-sort]"
    before = texts(driver, chosen)
    assert {"long", "Waits: long", "Waiting"} <= set(before) and not {"atlas", "paused"} & set(before)

    page.rename(tmp_path / "away")
    (tmp_path / "index.html").touch()  # as a full disk leaves it
    driver.execute_script("const ask = fetch; fetch = (...args) => ask(...args).finally("
                          "() => setTimeout(() => window.asked = true));"
                          f"fakeNow = {NOW + 330}; fakeUptime = 330")
    wait_for(driver, "return window.asked")
    assert texts(driver, chosen) == before

    page.write_text((tmp_path / "away").read_text().replace("<title>", "<title>newer", 1))
    os.utime(page, (time.time() + 9,) * 2)  # this server compares whole seconds
    driver.execute_script("fakeUptime += 30")
    wait_for(driver, "return document.title.startsWith('newer') && document.readyState === 'complete'")
    assert texts(driver, chosen) == before
    assert driver.switch_to.active_element.get_attribute("id") == "find-queue"


def test_an_open_page_notices_that_it_has_gone_stale(driver, site):
    browser.show(driver, site / "busy.html", NOW + 130)
    assert find(driver, ".state").text.endswith("UTC, 2 minutes ago")
    assert find(driver, ".state .pill").is_displayed() and not find(driver, "#stale").is_displayed()
    driver.execute_script(f"fakeNow = {NOW + 451}")
    deadline = time.monotonic() + 30
    while not find(driver, "#stale").is_displayed():
        assert time.monotonic() < deadline
    assert not find(driver, ".state .pill").is_displayed()
    assert driver.execute_script(LEAST_CONTRAST) >= 4.5
    assert find(driver, "#queues").value_of_css_property("opacity") == "1"
    find(driver, "[for=month]").click()
    assert 0 <= driver.execute_script("return document.getElementById('stale').getBoundingClientRect().top")


def test_without_script_the_time_shows_and_the_switches_work(driver, site):
    browser.show(driver, site / "busy.html", NOW + 9999, scripts=False)
    assert find(driver, ".state").text.endswith(time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(NOW)))
    spans = ["week", "month", "day"]
    for span in spans:
        find(driver, f"[for={span}]").click()
        assert [other for other in spans if find(driver, f".{other}").is_displayed()] == [span]
    assert find(driver, ".vo").is_displayed()
    find(driver, "[for=vos]").click()
    assert not find(driver, ".vo").is_displayed()
