"""The page, in headless Chromium."""

import os
import re
import shutil

import numpy as np
import pytest
import soundfile

from mizuoto.core import read_origins

playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
expect = playwright.expect

TEXT = "Red comes first. Green follows. Blue ends it."
BROWSER = os.environ.get("CHROMIUM") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium, on PATH or named in CHROMIUM")

#: Notes what is sent to the loudspeaker, and when.
LISTEN = """
window.played = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (at) {
  played.push({ at, seconds: this.buffer.duration, samples: this.buffer.getChannelData(0) });
  start.call(this, at);
};
"""


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def visit(browser, serve):
    """Also checks that no script fails, and that nothing is loaded from elsewhere."""
    pages, faults = [], []

    def open_page(config=None, **device):
        url = serve(**config or {}).url
        pages.append(page := browser.new_page(**device))
        page.on("pageerror", faults.append)
        page.on("console", lambda line: faults.append(line.text) if "Content Security" in line.text else None)
        page.on("request", lambda request: None if url in request.url else faults.append(request.url))
        page.add_init_script(LISTEN)
        page.goto(url)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def speak(page, text=TEXT):
    page.fill("#text", text)
    page.click("#speak")
    return page.locator(".take").first


def saved(page, take):
    with page.expect_download() as download:
        take.locator("a[download]").click()
    return download.value.path()


def samples_of(path):
    return soundfile.read(path, dtype="int16")[0]


def test_speech_plays_as_it_is_made_and_is_saved_whole(visit, engine, pcm):
    page, text = visit(), f"{TEXT} Now hold on."
    take = speak(page, text)
    expect(take.get_by_role("slider")).not_to_have_attribute("aria-valuenow", "0.0")
    expect(page.locator("#speak")).to_have_text("Stop")
    assert take.locator("canvas").evaluate("c => c.getContext('2d').getImageData(0, 0, c.width, 8).data.some(Boolean)")
    engine.gate.set()
    data = saved(page, take).read_bytes()
    expected = pcm(text, seed=int(take.locator(".seed").inner_text().split()[1]))
    assert (data[44:], int.from_bytes(data[40:44], "little")) == (expected, len(expected))
    played = page.evaluate("played.flatMap((piece) => Array.from(piece.samples)).map((x) => x * 32768).join()")
    assert np.array(played.split(","), "<i2").tobytes() == expected
    expect(take.locator(".licence")).to_contain_text("Apache License 2.0")


def test_a_take_plays_again_without_gaps_and_its_seed_repeats_it(visit):
    page = visit()
    take = speak(page, "In. [pause 7s] Out.")
    first = saved(page, take).read_bytes()
    take.get_by_role("slider").press("End")
    expect(take.get_by_label("Play")).to_be_visible()
    page.evaluate("played.length = 0")
    take.get_by_label("Play").click()
    expect(take.locator(".spoken")).to_have_text("In.")
    one, two = page.evaluate("played.map(({ at, seconds }) => ({ at, seconds }))")
    assert two["at"] == pytest.approx(one["at"] + one["seconds"], abs=1e-9)
    take.locator(".seed").click()
    page.keyboard.press("Control+Enter")
    expect(page.locator(".take")).to_have_count(2)
    assert saved(page, take).read_bytes() == first


def test_stopping_keeps_what_was_made_and_a_failure_says_so(visit, engine):
    page = visit()
    take = speak(page, f"{TEXT} Now hold on.")
    expect(take.get_by_role("slider")).not_to_have_attribute("aria-valuemax", "0.0")
    page.click("#speak")
    expect(take).to_contain_text("stopped early")
    engine.gate.set()
    page.get_by_text("More settings").click()
    page.get_by_label("Fail on").fill("Blue")
    expect(speak(page).get_by_role("alert")).to_contain_text("asked to fail on 'Blue'")
    speak(page, "Blue at once.")
    expect(page.locator("#problem")).to_contain_text("asked to fail")
    expect(page.locator(".take")).to_have_count(2)


def test_a_clip_is_cloned_saved_and_deleted(visit, tts, clip, pitch):
    page = visit()
    page.select_option("#model", "dummy/clone")
    page.set_input_files("#clip", {"name": "<i>me.wav", "mimeType": "audio/wav", "buffer": clip(370)})
    page.get_by_label("What the clip says").fill("A tone.")
    take = speak(page, "<img src=x> is only text.")
    assert pitch(samples_of(saved(page, take))) == 370
    expect(take).to_contain_text("<img src=x> is only text.")
    expect(take).to_contain_text("<i>me.wav")
    page.get_by_label("A name, to keep it").fill("harbour")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#voice")).to_have_value("harbour")
    assert tts.voices.get("harbour").transcripts == ("A tone.",)
    page.get_by_label("Delete this voice").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.locator("#voice")).to_have_value("")
    assert tts.voices.list() == []


def test_presets_and_the_requests_own_fields(visit, pcm):
    page = visit()
    page.select_option("#model", "dummy/speakers")
    for label, value in {"Voice": "tenor", "Emotion": "sad", "Language": "de"}.items():
        page.get_by_label(label, exact=True).select_option(value)
    page.get_by_label("Seed").fill("0")
    page.get_by_role("slider", name="Speed").fill("1")
    options = {"voice": "tenor", "emotion": "sad", "language": "de", "seed": 0, "params": {"speed": 2}}
    assert samples_of(saved(page, speak(page))).tobytes() == pcm(TEXT, model="dummy/speakers", **options)


def test_a_third_partys_gated_engine_from_its_licence_to_its_sound(visit, hub, pitch):
    page = visit()
    page.select_option("#model", "bell/large")
    expect(page.locator("#about")).to_contain_text("Rings <b>once</b>")
    page.get_by_role("button", name="Read the licence").click()
    expect(page.get_by_role("dialog")).to_contain_text("Do not ring at night.")
    page.get_by_role("button", name="Show the full text").click()
    expect(page.get_by_role("dialog")).to_contain_text("The whole of the Belfry Licence.")
    page.get_by_role("button", name="Accept").click()
    hub.second_half.clear()
    page.get_by_role("button", name="Download 4 MB").click()
    expect(page.locator("#setup")).to_contain_text(re.compile(r"[12] MB of 4 MB"))
    hub.second_half.set()
    expect(page.locator("#setup")).to_be_hidden()

    page.get_by_text("More settings").click()
    page.get_by_label("Metal").select_option("silver")
    page.get_by_label("Muffled").check()
    page.get_by_role("spinbutton", name="Strikes").fill("13")
    expect(speak(page, "Ring.")).to_have_count(0)
    page.get_by_role("spinbutton", name="Strikes").fill("3")
    path = saved(page, take := speak(page, "Ring."))
    assert (soundfile.info(path).duration, pitch(samples_of(path), 44100)) == (1.5, 450)
    expect(take.locator(".licence")).to_contain_text("Rung by Bell, 钟声")
    assert not read_origins(path)[0].commercial


def test_the_default_voice_needs_one_click(visit, tts):
    tts.engines.accept_licence("bell")
    page = visit({"model": "bell/small"})
    expect(page.locator("#setup")).to_contain_text("first press Speak")
    page.get_by_role("button", name="Hear an example").click()
    expect(page.locator(".take a[download]")).to_be_visible()


def test_a_missing_engine_shows_its_install_command(visit, tts):
    page = visit()
    page.select_option("#model", "omnivoice/omnivoice")
    expect(page.locator("#setup code")).to_have_text(tts.engines.get("omnivoice").hint.removeprefix("Run: "))
    speak(page)
    expect(page.locator("#problem")).to_contain_text("not ready")


def test_in_chinese_on_a_phone(visit):
    page = visit(locale="zh-CN", viewport={"width": 320, "height": 640}, is_mobile=True, has_touch=True)
    expect(page.locator("#speak")).to_have_text("朗读")
    take = speak(page, "你好，" + "W" * 80)
    expect(take.get_by_role("link", name="下载")).to_be_visible()
    expect(take.get_by_role("slider")).to_be_in_viewport()
    for model in ("omnivoice/omnivoice", "dummy/clone", "bell/small"):
        page.select_option("#model", model)
        assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.get_by_role("button", name="English").click()
    expect(take.get_by_role("link", name="Download")).to_be_visible()
    page.reload()
    expect(page.locator("#speak")).to_have_text("Speak")
    expect(page.locator("#model")).to_have_value("bell/small")


def test_the_page_asks_for_the_key(visit):
    page = visit({"api_key": "open-sesame"})
    page.locator("input[type=password]").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("not accepted")
    page.locator("input[type=password]").fill("open-sesame")
    page.keyboard.press("Enter")
    expect(page.locator("#speak")).to_be_enabled()
    expect(speak(page).locator("a[download]")).to_be_visible()
