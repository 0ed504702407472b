"""The pages of `glueq report` in headless Chromium."""

import json
import time

import pytest

from support import browser, pages, recordings
from support.program import DATA, figures, glueq

BUSY = DATA / "slurm/busy"
NOW = recordings.time_of(BUSY)
NAMES = ("busy", "idle", "big", "outage", "hostile", "job", "tasks")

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
    demo = "--config", DATA / "demo.conf"
    for name, args in {
        "busy": (*demo, "--state-dir", path / "state", "--replay", BUSY),
        "idle": ("--replay", DATA / "slurm/idle"),
        "big": (*demo, "--replay", DATA / "slurm/big"),
        "outage": ("--state-dir", path / "state", "--replay", DATA / "slurm/down"),
        "hostile": pages.hostile_site(path),
        "job": ("--job", pages.JOB_LOG),
        "tasks": ("--job", pages.task_logs(path)),
    }.items():
        done = glueq(*args, "report", "--output", path / f"{name}.html")
        assert done.returncode == (name == "outage"), done.stderr
    return path


def find(driver, selector):
    return driver.find_element("css selector", selector)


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


@pytest.mark.parametrize("name", ["busy", "outage", "job"])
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


def test_an_open_page_notices_that_it_has_gone_stale(driver, site):
    browser.show(driver, site / "busy.html", NOW + 130)
    assert find(driver, ".state").text.endswith("UTC, 2 minutes ago")
    assert find(driver, ".state .pill").is_displayed() and not find(driver, "#stale").is_displayed()
    driver.execute_script(f"fakeNow = {NOW + 601}")
    deadline = time.monotonic() + 30
    while not find(driver, "#stale").is_displayed():
        assert time.monotonic() < deadline
    assert not find(driver, ".state .pill").is_displayed()
    assert float(find(driver, "#queues").value_of_css_property("opacity")) < 1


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
