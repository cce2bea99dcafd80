"""The status page in headless Chromium."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import WebDriverWait

from tests.web.site import BAD_SENSOR_FAILURE, Site, add_source

HTML = '<img src=x onerror="document.title=1"><b>bold</b>'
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
    "--window-size=1200,900",
)


class Browser(webdriver.Chrome):
    def open(self, site, login=""):
        self.get(f"http://{login}127.0.0.1:{site.port}/")

    def texts(self, selector):
        """Of the elements that are visible, read in one step, since the page changes under us."""
        script = "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.execute_script(script + ".map(e => e.textContent)", selector)

    def until(self, condition, what=""):
        WebDriverWait(self, 60, poll_frequency=0.1).until(lambda _: condition(), what)

    def shows(self, selector, *expected):
        self.until(lambda: self.texts(selector) == list(expected), f"{selector} should show {expected}")

    def element(self, selector):
        return self.find_element("css selector", selector)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    program, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if not (program and driver):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in (*FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root without it
    with Browser(options=options, service=webdriver.ChromeService(driver)) as running:
        yield running


@pytest.fixture
def browser(chromium):
    chromium.get_log("browser")
    yield chromium
    chromium.get("about:blank")


def test_html_stays_text_and_integers_stay_exact(browser, site):
    source = add_source(site.status, HTML, {HTML: "<script>document.title=1</script>", "big": 2**63 - 1})
    source.last_error = site.status.config_error = site.status.broker.reason = HTML
    source.refused, source.appeared, source.vanished, source.revised = {"gone": HTML}, [HTML], [HTML] * 2, [HTML]
    site.status.needs_restart = ["mqtt.url"]
    browser.open(site)

    browser.shows("#tags .name", HTML, "big")
    assert browser.texts("#tags .value") == ['"<script>document.title=1</script>"', "9223372036854775807"]
    assert browser.texts("#broker .error") == [HTML]
    assert browser.texts("#sources .error") == [f"Last error: {HTML}"]
    assert browser.texts("#config-error")[0].endswith(HTML)
    assert browser.texts("#needs-restart") == ["Restart the bridge to apply: mqtt.url"]
    summaries = ["1 node refused", "2 nodes vanished", "1 node appeared", "1 setting revised by the server"]
    assert browser.texts("summary") == summaries
    browser.element("summary").click()
    assert browser.texts("details[open] pre") == [f"gone: {HTML}"]
    assert browser.find_elements("css selector", "main img, main script, main b:not(.figure b)") == []
    assert browser.title == "opcua2mqtt"
    assert browser.get_log("browser") == []


def test_ten_thousand_tags_are_paged_and_searched_behind_a_token(browser):
    with Site(token="sesame") as site:
        add_source(site.status, "press", {f"tag{n}": n for n in range(10_000)}, {"tag77": BAD_SENSOR_FAILURE})
        browser.open(site, login="anyone:sesame@")  # what a person types into the browser's dialogue
        browser.shows("#range", "1 to 50 of 10,000")
        browser.element("#next").click()
        browser.shows("#tags tr:first-child .name", "tag50")
        browser.element("#search").send_keys("TAG9876")
        browser.shows("#tags .value", "9876")
        browser.element("#search").send_keys(Keys.BACKSPACE * 7)
        browser.element("#problems").click()
        browser.shows("#tags .badge", "BadSensorFailure")


def test_values_are_stale_while_either_link_is_down(browser, site):
    source = add_source(site.status, "press", {"temp": 71.5})
    site.status.broker.state = "connected"
    browser.open(site)
    browser.shows("#tags .value", "71.5")
    assert browser.texts("#ready, .stale-mark") == ["Ready"]

    source.enter("connecting", "link lost")
    browser.shows("#ready, #plc .error, .stale-mark", "Not ready", "press: link lost", "stale")
    source.enter("streaming")
    browser.shows("#ready, #plc .error, .stale-mark", "Ready", "Last error: press: link lost")

    site.stop()
    browser.shows("#ready, .stale-mark", "No answer", "stale")
    site.start()
    browser.shows("#ready, #offline, .stale-mark", "Ready")


def test_the_rate_is_charted_in_light_and_dark(browser, site):
    source = add_source(site.status, "press", {"temp": 71.5})
    browser.open(site)

    def charted():
        source.values += 100
        return "L" in (browser.element("#chart-line").get_attribute("d") or "")

    browser.until(charted)
    assert float(browser.texts("#plc .figure b")[0].replace(",", "")) > 0
    backgrounds = []
    for scheme in ("light", "dark"):
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        backgrounds.append(browser.element("body").value_of_css_property("background-color"))
    assert backgrounds == ["rgba(244, 246, 249, 1)", "rgba(13, 18, 25, 1)"]
