"""Headless Chromium, with a clock, a screen and a colour scheme that a test chooses."""

import contextlib
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--hide-scrollbars",
]


@contextlib.contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


def show(driver, page, now, width=1200, scheme="light", scripts=True):
    """Opens a file or URL. The page's clock stands at `now`, in the variable `fakeNow`, and the time
    since it was loaded at 0, in `fakeUptime`."""
    send = driver.execute_cdp_cmd
    send("Emulation.setDeviceMetricsOverride",
         {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False})
    send("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
    send("Emulation.setScriptExecutionDisabled", {"value": not scripts})
    clock = send("Page.addScriptToEvaluateOnNewDocument",
                 {"source": f"var fakeNow = {now}, fakeUptime = 0; Date.now = () => 1000 * fakeNow;"
                            "performance.now = () => 1000 * fakeUptime"})
    driver.get(page if isinstance(page, str) else page.as_uri())
    send("Page.removeScriptToEvaluateOnNewDocument", clock)
