"""Headless Chromium, which can reach nothing but 127.0.0.1."""

import os
import shutil
from contextlib import contextmanager, suppress

import pytest
from selenium import webdriver
from selenium.common.exceptions import TimeoutException
from selenium.webdriver.support.ui import WebDriverWait

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


class Browser(webdriver.Chrome):
    """Chromium, with the few questions that the tests ask of the page."""

    def open(self, site, login="", search=""):
        self.get(f"http://{login}127.0.0.1:{site.port}/{search}")

    def texts(self, selector):
        """Of the elements that are visible, read in one step, since the page changes under us."""
        script = "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.execute_script(script + ".map(e => e.innerText)", selector)

    def until(self, condition, what=""):
        WebDriverWait(self, 30, poll_frequency=0.05).until(lambda _: condition(), what)

    def shows(self, selector, *expected):
        with suppress(TimeoutException):
            self.until(lambda: self.texts(selector) == list(expected))
            return
        assert self.texts(selector) == list(expected)

    def element(self, selector):
        return self.find_element("css selector", selector)

    def levels(self, selector):
        return self.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.dataset.level)", selector
        )

    def refresh_now(self):
        """Spares a test the second that the page waits between two requests."""
        self.execute_script("document.dispatchEvent(new Event('visibilitychange'))")

    def resize(self, width, height=900):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def cut_off(self):
        """The visible elements that reach past the window's side, or hide some of their own width."""
        return self.execute_script("""
            const width = document.documentElement.clientWidth;
            return [...document.querySelectorAll("body *:not(input, select, option, svg, path)")]
                .filter(e => e.checkVisibility())
                .filter(e => e.getBoundingClientRect().right > width || e.scrollWidth > e.clientWidth + 3)
                .map(e => e.outerHTML.slice(0, 100))
        """)


@contextmanager
def start_browser(profile):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    driver = shutil.which("chromedriver")
    if not (program and driver):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in (*FLAGS, f"--user-data-dir={profile}"):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root without it
    with Browser(options=options, service=webdriver.ChromeService(driver)) as running:
        yield running
