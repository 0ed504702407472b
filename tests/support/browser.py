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
    """Opens a file. The page's clock stands at `now`, in the variable `fakeNow`."""
    send = driver.execute_cdp_cmd
    send("Emulation.setDeviceMetricsOverride",
         {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False})
    send("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
    send("Emulation.setScriptExecutionDisabled", {"value": not scripts})
    clock = send("Page.addScriptToEvaluateOnNewDocument",
                 {"source": f"var fakeNow = {now}; Date.now = () => 1000 * fakeNow"})
    driver.get(page.as_uri())
    send("Page.removeScriptToEvaluateOnNewDocument", clock)
