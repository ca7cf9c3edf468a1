"""The page in Chromium, against real platforms."""

import re
import statistics
import subprocess
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from urllib.parse import quote

import httpx
import psutil
import pytest
from playwright.sync_api import expect

import riclab
from processes import COMMAND, alive, eventually, free_port

TOKEN = "open:sesame"
MARKUP = "<img src=x onerror=alert(1)>"
APP = """
from ric.sdk import XApp

class Nudge(XApp):
    '''Keeps sending UE 0 to its best neighbour, and UE 1 to a cell that does not exist.'''

    async def on_start(self):
        self.a1.subscribe_policies(lambda policy: None, 20008)
        await self.rc.subscribe_measurements(self.decide, period_ms=500)

    def decide(self, report):
        for row, ue in enumerate(report.ue_id.tolist()):
            if ue < 2:
                self.rc.handover(ue, 5 if ue else report.neighbour_cell[row, 0])
"""
# A UE at 10 m/s, on a made-up clock of 50 pictures a second, with a question every 520 ms.
PLAYBACK = """async (speed) => {
  const playback = new (await import('/live/playback.js')).Playback();
  const east = [];
  for (let nowMs = 0; nowMs < 90000; nowMs += 20) {
    const time_ms = 1000 * Math.floor(nowMs * speed / 1000);
    if (nowMs % 520 === 0 && time_ms !== playback.newest?.time_ms) {
      const rest = { run: 'r', ue_id: [0], cell_id: [], cell_xy_m: [], marks: [] };
      playback.add({ time_ms, xy_m: [[time_ms / 100, 0]], ...rest }, nowMs);
    }
    playback.advance(20);
    east.push(playback.position(0)[0]);
  }
  return east;
}"""
KEEP_LINK_TEXTS = """() => {
  const link = document.getElementById('link');
  window.linkTexts = [];
  const changes = { childList: true, characterData: true, subtree: true };
  new MutationObserver(() => linkTexts.push(link.textContent)).observe(link, changes);
}"""
WITH_MAP = "async () => {{ const {{ map }} = await import('/live/main.js'); return {}; }}"


@contextmanager
def serving(component, *arguments):
    with subprocess.Popen([*COMMAND, "serve", component, "--log-level=error", *arguments]) as process:
        try:
            yield
        finally:
            process.kill()


@pytest.fixture
def start():
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(serving(*arguments))


@pytest.fixture(scope="module")
def platform(chromium, tmp_path_factory):
    (app := tmp_path_factory.mktemp("app") / "nudge.py").write_text(APP)
    ports = {"ric_port": 0, "a1_port": 0, "http_port": 0, "mqtt_port": 0}
    with (
        riclab.up(settings={"ues.count": 1000}, token=TOKEN, **ports) as platform,
        serving("app", app, "--ric", platform.ric, "--name", MARKUP),
    ):
        yield platform


@pytest.fixture
def page(platform, open_page):
    page = open_page(platform.http_url, http_credentials={"username": "anybody", "password": TOKEN})
    expect(page.locator("#totals")).to_contain_text("1,000 UEs")
    return page


def test_what_is_missing_is_said_and_a_recording_needs_no_positions(start, open_page, tmp_path):
    ric, web, a1, broker = (free_port() for _ in range(4))
    mqtt = f"--mqtt=mqtt://127.0.0.1:{broker}"
    start("ric", f"--ric-port={ric}", f"--http-port={web}", f"--a1=http://127.0.0.1:{a1}", mqtt)
    eventually(lambda: httpx.get(f"http://127.0.0.1:{web}", trust_env=False), ignoring=[httpx.TransportError])
    page = open_page(f"http://127.0.0.1:{web}")
    expect(page.locator("#map-note")).to_contain_text("No E2 node is connected")
    expect(page.locator("#apps")).to_contain_text("No app is connected")
    expect(page.locator("#policies-note")).to_have_text(f"The A1 mediator at 127.0.0.1:{a1} does not answer.")

    columns = "Timestamp NetworkTech Node CellID ARFCN PSC Level NTech1 NCellid1 NARFCN1 NCell1 NRxLev1"
    rows = [f"2024.01.31_10.{s // 60:02}.{s % 60:02} 4G 100 1 1300 11 -80 4G 0-0 1300 22 -90" for s in range(300)]
    (walk := tmp_path / "walk.txt").write_text("\n".join([columns, *rows, ""]).replace(" ", "\t"))
    start("e2sim", f"--trace={walk}", f"--ric={ric}", mqtt)
    expect(page.locator("#map-note")).to_contain_text(f"The broker at mqtt://127.0.0.1:{broker} is away")

    start("mqtt", f"--mqtt-port={broker}")
    expect(page.locator("#map-note")).to_contain_text("This recording has no positions")
    x, y = eventually(lambda: page.evaluate(WITH_MAP.format("map.spots[0]")))
    page.click("#map", position={"x": x, "y": y})
    expect(page.locator("#ue-levels b:visible")).to_have_text(["\N{MINUS SIGN}80", "\N{MINUS SIGN}90"])


def test_page_and_data_need_the_token_and_the_same_origin(platform):
    def get(path, **options):
        return httpx.get(platform.http_url + path, trust_env=False, **options)

    for path in "/", "/live/main.js", "/live/update":
        assert get(path).status_code == get(path, auth=(TOKEN, "wrong")).status_code == 401
        assert get(path, headers={"authorization": "Basic ?x"}).status_code == 401
        assert get(path, auth=("", TOKEN), headers={"origin": "http://other.example"}).status_code == 403
    assert get("/").headers["www-authenticate"] == "Bearer"
    assert get("/", headers={"accept": "text/html"}).headers["www-authenticate"].startswith("Basic ")


def test_the_network_is_shown_on_one_screen_and_names_stay_text(platform, page):
    expect(page.locator("#nodes tbody td")).to_have_text(["gnb_001_001_00000001", "27", re.compile(r"[1-9]")])
    expect(page.locator("#subscriptions tbody")).to_contain_text(f"{MARKUP}500 ms")
    expect(page.locator("#apps tbody td").first).to_have_text(MARKUP)
    expect(page.locator("#mobility b")).to_have_text([re.compile(r"^\d")] * 7)

    url = f"{platform.a1_url}/A1-P/v2/policytypes/20008/policies/{quote(MARKUP)}"
    httpx.put(url, json={"threshold": 5}, auth=("", TOKEN), trust_env=False, timeout=60).raise_for_status()
    expect(page.locator("#policies li")).to_have_text(f"{MARKUP}OSC_TrafficSteeringThreshold_1.0.0✓ Enforced")
    page.press("#policies button", "Enter")
    expect(page.locator("#policy pre")).to_have_text('{ "threshold": 5 }')
    page.keyboard.press("Escape")

    page.select_option("#log-kind", "policies")
    page.fill("#log-text", "create")
    expect(page.locator("#log tbody tr").first).to_contain_text(f'"policy_instance_id":"{MARKUP}"')
    page.fill("#log-text", "nothing says this")
    expect(page.locator("#log tbody")).to_contain_text("No such message")

    assert page.locator("img").count() == 0
    assert page.evaluate("[document.body.scrollWidth, document.body.scrollHeight]") == [1366, 768]


def test_a_ue_is_chosen_by_click_or_key_and_shows_its_controls_with_outcomes(page):
    page.press("#map", "n")
    expect(page.locator("#history")).to_contain_text(
        re.compile(r"Hand over to (16\d+)AdmittedReport of .*?; \1 at -\d")
    )
    expect(page.locator("#history")).to_contain_text(re.compile(r"RANCell 16\d+ → 16\d+"))
    expect(page.locator("#neighbours tbody tr")).to_have_count(8)
    page.press("#map", "n")
    expect(page.locator("#history")).to_contain_text(re.compile(r"Hand over to 5Refused: .*ricRequest/"))
    page.keyboard.press("Escape")
    expect(page.locator("#messages")).to_be_visible()

    # The UE with the most room around it, as all of them move.
    spots = page.evaluate(WITH_MAP.format("map.spots"))
    points = [complex(*spot) for spot in spots]
    ue = max(range(len(points)), key=lambda row: sorted(abs(points[row] - other) for other in points)[1])
    page.click("#map", position={"x": spots[ue][0], "y": spots[ue][1]})
    expect(page.locator("#ue-title")).to_have_text(f"UE {ue}")
    expect(page.locator("#ue-levels b:visible")).to_have_text([re.compile(r"^\W\d\d")] * 2)

    def width_px(key):
        page.press("#map", key)
        spots = page.evaluate(WITH_MAP.format("new Promise(requestAnimationFrame).then(() => map.spots)"))
        return statistics.stdev(x for x, _ in spots)

    assert width_px("+") / width_px("0") == pytest.approx(1.3, rel=0.1)


def test_playback_is_steady_at_any_speed_though_frames_come_in_steps(page):
    for speed in 0.2, 1, 10:
        east_m = page.evaluate(PLAYBACK, speed)[-1000:]
        paces = [(later - earlier) / 0.02 / (10 * speed) for earlier, later in pairwise(east_m)]
        assert 0.5 < min(paces) <= max(paces) < 1.6


def test_the_page_comes_back_after_the_ric_restarts(platform, page):
    ric = psutil.Process(platform.pids["ric"])
    (worker,) = ric.children()
    shown = page.evaluate(WITH_MAP.format("map.playback.newest.run"))
    # The RIC is back so soon that the page could miss its absence, unless a question is waiting when it dies.
    ric.suspend()
    try:
        expect(page.locator("#link")).to_contain_text("has not answered")
        page.evaluate(KEEP_LINK_TEXTS)
    finally:
        ric.kill()
    eventually(lambda: "Reconnecting" in page.evaluate("linkTexts.join()"))
    expect(page.locator("#link")).to_have_text("Live")
    eventually(lambda: page.evaluate(WITH_MAP.format("map.playback.newest.run")) != shown)
    expect(page.locator("#apps")).to_contain_text(MARKUP)
    eventually(lambda: not alive([worker]))
