"""The status page in headless Chromium."""

import re
from itertools import groupby

import pytest
from selenium.webdriver.common.keys import Keys

from opcua2mqtt.model import AlarmList
from opcua2mqtt.status import GapStatus, ServerStatus
from tests.events.making import alarm
from tests.web.browser import start_browser
from tests.web.plant import CYLINDER, add_plant, add_troubles
from tests.web.site import BAD_SENSOR_FAILURE, Site, add_group, add_source, add_unfound_tag, receive

HTML = '<img src=x onerror="document.title=1"><b>bold</b>'
both_widths = pytest.mark.parametrize("width", [1280, 390])


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with start_browser(tmp_path_factory.mktemp("chromium")) as running:
        yield running


@pytest.fixture
def browser(chromium):
    chromium.resize(1280)
    chromium.get_log("browser")
    yield chromium
    chromium.get("about:blank")


def test_a_redundant_source_names_the_server_in_use_and_why(browser, site):
    source = add_source(site.status, "boiler", {"pressure": 1})
    source.servers = [ServerStatus("opc.tcp://a:1", False, None, HTML), ServerStatus("opc.tcp://b:1", True, 255, "fit")]
    source.server_reason = "a was left"
    browser.open(site)
    browser.shows(".servers .code", "opc.tcp://a:1", "opc.tcp://b:1")
    assert browser.texts(".servers .facts") == [HTML, "fit · a was left"]
    assert browser.texts(".servers .line:last-child .badge") == ["in use"]


def test_alarms_are_listed_with_the_most_urgent_first(browser, site):
    group = add_group(add_source(site.status, "press"), "alarms", {}, mode="events")
    alarms = group.alarms = AlarmList()
    alarms.update(alarm("Door", 900, active=False))
    alarms.update(alarm("Level", 700, message=HTML))
    browser.open(site)
    browser.shows("#alarms .name", "Tank Level", "Tank Door")
    assert browser.texts("#alarms .badge") == ["active, not acknowledged", "back to normal, not acknowledged"]
    assert browser.texts("#alarms .message") == [HTML, "High"]
    assert browser.texts("#alarm-section .warning") == ["May be out of date for press/alarms."]


def test_the_last_gaps_are_listed_newest_first(browser, site):
    group = add_group(add_source(site.status, "press"), "fast", {"temp": 1})
    group.last_gaps = [
        GapStatus("fast", 0, 5_000_000, "the outbox was corrupt", "filling"),
        GapStatus("fast", 6_000_000, 9_000_000, "the outbox was full", "partly_filled", (HTML, "door"), 3),
    ]
    browser.open(site)
    browser.shows("#gaps .badge", "partly filled", "filling")
    assert browser.texts("#gaps .name") == ["press/fast"] * 2
    assert browser.texts("#gaps .span")[0].startswith("3 s from ")
    assert browser.texts("#gaps .warning")[0] == f"3 tags not filled: {HTML}, door, and 1 more"


def test_html_stays_text_and_integers_stay_exact(browser, site):
    source = add_source(site.status, HTML)
    group = add_group(source, HTML, {HTML: "<script>document.title=1</script>", "big": 2**63 - 1})
    add_unfound_tag(group, "gone", "/Objects/Gone", HTML)
    source.last_error = site.status.config_error = site.status.brokers["mqtt"].reason = HTML
    group.appeared = group.revised = [HTML]
    group.missing = [HTML] * 2
    site.status.needs_restart = ["mqtt.url"]
    browser.open(site)

    browser.shows("#tags .name", HTML, "big", "gone")
    assert browser.texts("#tags .value") == ['"<script>document.title=1</script>"', "9223372036854775807", ""]
    assert browser.texts("#brokers .error, #config-error .error") == [HTML, HTML]
    assert browser.texts("#sources .error")[0].endswith(f" ago: {HTML}")
    assert browser.texts("#needs-restart") == ["Restart the bridge to apply: mqtt.url"]
    summaries = ["1 node refused", "2 nodes vanished", "1 node appeared", "1 setting revised by the server"]
    assert browser.texts(".list summary") == summaries
    browser.element("[data-list=refused] summary").click()
    assert browser.texts(".list pre") == [f"{HTML}/gone: BadNoMatch ({HTML})"]
    browser.element(".tag summary").click()
    browser.shows("[data-detail=name]", HTML)
    assert browser.find_elements("css selector", "main img, main script, main b:not(.figure > b, .notice > b)") == []
    assert browser.title == "opcua2mqtt"
    assert browser.get_log("browser") == []


@both_widths
def test_a_plant_in_trouble_is_told_in_full_and_fits(browser, site, width):
    add_plant(site.status)
    add_troubles(site.status)
    browser.resize(width)
    browser.open(site)

    browser.shows("#not-ready", "Not ready: the outbox's disk fails; broker cloud is not connected.")
    assert browser.texts(".flow .badge") == ["0 of 2 streaming", "disk fails", "connected", "connecting"]
    assert browser.texts("#outbox .error, #brokers .name, #brokers .warning, #brokers .error") == [
        "disk I/O error",
        "Broker mqtt",
        "A retained will is refused (Not authorized). No message will tell of a crash.",
        "Broker cloud",
        "timed out",
    ]
    assert browser.texts("#brokers .facts")[1] == "mqtts://cloud.example:8883 · 1,200 waiting"
    assert browser.levels(".source > summary .badge") == ["bad", "uncertain"]
    assert browser.texts(".source .error")[0] == "the outbox has no room\nenergy: BadTooManyOperations"
    assert browser.texts(".group .name") == ["fast", "energy", "cylinders"]
    assert browser.texts(".group > .line .badge") == ["streaming", "not streaming", "dropping", "not streaming"]
    assert browser.texts(".route")[:2] == ["grouped to mqtt", "record to cloud"]
    assert browser.texts(".stream .badge") == ["dropping: the outbox has no room"]
    assert browser.texts(".tag .warning") == [
        "Grouped messages have null in place of this value.",
        "/Objects/Tank/Levle: /Objects/Tank has no Levle",
    ]
    assert browser.texts(".stale-mark") == ["stale"] * 3
    assert browser.element("#config-error").size["height"] < 250
    assert browser.cut_off() == []

    browser.element("#config-error summary").click()
    assert browser.texts("#config-error summary") == ["147 more lines"]
    assert "line 149" in browser.texts("#config-error pre")[0]
    assert browser.element("#config-error").size["height"] < 650


@both_widths
def test_a_row_opens_by_tap_or_keyboard_to_the_whole_tag(browser, site, width):
    add_plant(site.status)
    add_troubles(site.status)
    browser.resize(width)
    browser.open(site, search="#source=press&group=cylinders")
    browser.shows("#tags .name", f"{CYLINDER}/ActualTemperature", f"{CYLINDER}/SetpointTemperature", "Recipe", "level")
    number = browser.element(".tag .value")
    assert number.text == "-1.2345678901234566e-7"
    assert number.size["height"] < 25  # on one line
    assert browser.texts(".tag .value")[2].startswith('"A    Bxx')

    browser.element(".tag summary").click()
    browser.element(".tag:nth-child(3) summary").send_keys(Keys.ENTER)
    browser.shows("[data-detail=value]", "-1.2345678901234566e-7", '"A    B' + "x" * 500 + '"')
    assert browser.texts("[data-detail=address]") == [f"ns=2;s={CYLINDER}/ActualTemperature", "ns=2;s=Recipe"]
    times = browser.texts(".tag:first-child [data-detail$=_time]")
    assert [bool(re.fullmatch(r"[\d-]{10} [\d:.]{12} UTC", time)) for time in times] == [True] * 3
    assert len(browser.texts(".trend")) == 1  # text has none
    assert browser.cut_off() == []

    browser.switch_to.active_element.send_keys(Keys.SPACE)
    browser.shows("[data-detail=value]", "-1.2345678901234566e-7")


def test_an_opened_tag_has_a_trend_that_breaks_at_a_bad_value(browser, site):
    group = add_source(site.status, "press", {"temp": 71.5}).groups[""]
    browser.open(site)
    browser.shows("#tags .value", "71.5")
    browser.element(".tag summary").click()
    browser.shows(".trend .top", "71.5")
    for value, statuses in ((80.25, {}), (999, {"temp": BAD_SENSOR_FAILURE}), (-3, {})):
        site.call(receive, group, {"temp": value}, statuses)
        browser.refresh_now()
        browser.shows("[data-detail=value]", str(value))
    assert browser.texts(".trend .top, .trend .bottom") == ["80.25", "-3"]
    assert browser.element(".trend .curve").get_attribute("d").count("M") == 2


def test_refused_tags_are_counted_and_leave_nothing_green_that_reads(browser, site):
    site.status.brokers["mqtt"].state = "connected"
    group = add_source(site.status, "press", {"temp": 1, "force": 2}).groups[""]
    group.refused = {"temp": "BadNodeIdUnknown", "force": "BadNodeIdUnknown"}
    browser.open(site)
    browser.shows("#ready, #plc .warning", "Ready, but 2 tags with problems", "2 tags with problems")
    badges = "#ready, #plc .badge, .source > summary .badge, .group > .line .badge"
    assert browser.levels(badges) == ["uncertain", "bad", "bad", "bad"]

    group.refused = {"temp": "BadNodeIdUnknown"}
    browser.refresh_now()
    browser.shows("#plc .warning", "1 tag with problems")
    assert browser.levels(badges) == ["uncertain"] * 4


def test_a_refused_notifier_is_not_green(browser, site):
    site.status.brokers["mqtt"].state = "connected"
    group = add_group(add_source(site.status, "press"), "alarms", {}, mode="events")
    group.refused = {"notifier": "BadNodeIdUnknown"}
    browser.open(site)
    browser.shows(".group > .line .facts", "0 events · 1 refused")
    assert browser.levels("#ready, #plc .badge, .source > summary .badge, .group > .line .badge") == ["uncertain"] * 4


def test_a_broker_that_waits_for_its_host_is_not_green(browser, site):
    add_source(site.status, "press", {"temp": 1})
    broker = site.status.brokers["mqtt"]
    broker.state = "connected"
    broker.reason = "waits for the primary host scada"
    browser.open(site)
    browser.shows("#ready, #brokers .badge", "Ready, but broker mqtt is waiting", "waiting")
    assert browser.levels("#ready, #brokers .badge") == ["uncertain"] * 2

    broker.reason = None
    browser.refresh_now()
    browser.shows("#ready, #brokers .badge", "Ready", "connected")


def test_with_the_plc_off_the_configured_tags_are_problems_without_values(browser, site):
    source = add_source(site.status, "press", {})
    source.enter("connecting", "connection refused")
    add_unfound_tag(source.groups[""], "temp", "/Objects/Press/Temp")
    browser.open(site, search="#problems=1")
    browser.shows("#tags .name, #tags .badge, .stale-mark", "temp", "No value yet")
    assert browser.texts("#plc .facts, #plc .warning") == ["1 tag in 1 source", "1 tag with problems"]


def test_the_last_error_is_the_newest_and_has_a_time(browser, site):
    for name, minutes in (("press", 8), ("oven", 3), ("mill", 60)):
        source = add_source(site.status, name, {})
        source.last_error = "link lost"
        source.last_error_us -= minutes * 60 * 10**6
    browser.open(site)
    browser.shows("#plc .error", "Last error, 3 min ago: oven: link lost")
    assert len(browser.texts("#sources .error")) == 2


@both_widths
def test_ten_thousand_tags_are_paged_and_searched_behind_a_token(browser, width):
    with Site(token="sesame") as site:
        add_source(site.status, "oven", {})
        add_source(site.status, "press", {f"tag{n}": n for n in range(10_000)}, {"tag77": BAD_SENSOR_FAILURE})
        browser.resize(width)
        browser.open(site, login="anyone:sesame@")  # what a person types into the browser's dialogue
        browser.shows("#range", "1 to 50 of 10,000")
        browser.element("#next").click()
        browser.shows(".tag:first-child .name", "tag50")
        assert 0 < browser.execute_script("return document.querySelector('.tag').getBoundingClientRect().top") < 300
        browser.element("#search").send_keys("TAG77")
        browser.shows("#range", "1 to 50 of 111")
        browser.element("#problems").click()
        browser.element("#source option:last-child").click()
        browser.shows("#tags .badge", "BadSensorFailure")

        browser.refresh()
        browser.shows("#tags .badge", "BadSensorFailure")
        assert browser.element("#search").get_property("value") == "TAG77"
        assert browser.element("#problems").is_selected()
        assert browser.element("#source option:last-child").is_selected()

        site.change_token("another")
        browser.refresh_now()
        browser.shows("#ready", "Token refused")
        assert "Reload" in browser.texts("#offline")[0]


def test_an_address_for_what_is_gone_shows_what_there_is(browser, site):
    add_source(site.status, "press", {"temp": 1})
    browser.open(site, search="#source=removed&offset=500")
    browser.shows("#range", "1 to 1 of 1")
    browser.open(site, search="#offset=500&q=nothing")
    browser.shows("#range", "No tags match")


def test_values_are_stale_while_either_link_is_down(browser, site):
    source = add_source(site.status, "press", {"temp": 71.5})
    site.status.brokers["mqtt"].state = "connected"
    browser.open(site)
    browser.shows("#tags .value", "71.5")
    assert browser.texts("#ready, .stale-mark") == ["Ready"]

    source.enter("connecting", "link lost")
    browser.shows("#ready, #plc .error, .stale-mark", "Not ready", "press: link lost", "stale")  # by its own timer
    source.enter("streaming")
    browser.refresh_now()
    browser.shows("#ready, .stale-mark", "Ready")

    site.stop()
    browser.refresh_now()
    browser.shows("#ready, .stale-mark", "No answer", "stale")
    site.start()
    browser.refresh_now()
    browser.shows("#ready, #offline, .stale-mark", "Ready")


def so_far(*counts):
    return [f"{count} values so far" for count in counts]


@pytest.mark.parametrize(
    ("counts", "figures"),
    [
        ([6 * (second // 30) + 6 for second in range(200)], [*so_far(6, 12), "12 values/min"]),
        ([second // 600 for second in range(2000)], ["0 values so far", "1 value so far", "6 values/h"]),
        ([0, 100, 200, 300, 400, *[500] * 10], [*so_far(0, 100, 200), "100 values/s", "0 values/s"]),
    ],
    ids=["a poll every 30 s", "a poll every 10 min", "a fast group that falls silent"],
)
def test_a_rate_is_zero_only_when_values_have_stopped(browser, site, counts, figures):
    browser.open(site)
    script = """
        const [counts, done] = arguments;
        import("./rates.js?own").then(({ addRates, rateFigure }) => done(counts.map((values, second) => {
            const sources = [{ id: "press", groups: [{ streaming: true, values }] }];
            const status = { started_us: 1, brokers: [], sources };
            addRates(status, second);
            return Object.values(rateFigure(status.rate, values, "value")).join(" ");
        })));
    """
    assert [figure for figure, _ in groupby(browser.execute_async_script(script, counts))] == figures


def test_the_rate_is_charted_in_light_and_dark(browser, site):
    group = add_source(site.status, "press", {"temp": 71.5}).groups[""]
    browser.open(site)

    def charted():
        group.values += 100
        browser.refresh_now()
        return browser.element("#activity .curve").get_attribute("d")

    browser.until(charted)
    assert re.fullmatch(r"[1-9][\d,.]* values?/s", browser.texts("#plc .figure")[0])
    backgrounds = []
    for scheme in ("light", "dark"):
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        backgrounds.append(browser.element("body").value_of_css_property("background-color"))
    assert backgrounds == ["rgba(244, 246, 249, 1)", "rgba(13, 18, 25, 1)"]
