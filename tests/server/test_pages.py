"""Both pages in Chromium, with a WAV file as the microphone."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from lmforge import api
from lmforge.audio.manifest import read_manifest
from tests.server.serving import MARKUP, PROMPTS, TOKEN, encode, quiet, tone, wait_until

RIGHT = re.compile("^今日雞先生同 ?an ?鴨想出市區玩$", re.IGNORECASE)
PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def microphone(tmp_path_factory):
    """The file that Chromium plays, which it reads each time that a page opens the microphone."""
    return tmp_path_factory.mktemp("microphone") / "sound.wav"


@pytest.fixture(scope="module")
def browser(peer, microphone):
    expect.set_options(timeout=60_000)
    arguments = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone}%noloop",
        # A name that is not loopback, for the server on loopback. No other name is looked up.
        "--host-resolver-rules=MAP lan.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--no-proxy-server",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=peer("chromium"), args=arguments)


@pytest.fixture
def page(browser):
    """A phone's page that may use the microphone, on which no script may fail or open a dialog."""
    faults = []
    with browser.new_context(permissions=["microphone"], viewport=PHONE) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert not faults


def record_changes(page, selector, expression):
    """Collect each value that an expression of the element `e` takes."""
    script = f"""e => {{
        const values = [];
        const options = {{attributes: true, childList: true}};
        new MutationObserver(() => values.push({expression})).observe(e, options);
        return values;
    }}"""
    return page.locator(selector).evaluate_handle(script)


def test_a_spoken_query_appears_ends_by_itself_and_is_chosen(
    start_server, page, microphone, clip, tmp_path
):
    microphone.write_bytes(encode(np.concatenate([quiet(1), clip, quiet(30)])))
    page.goto(start_server(store=tmp_path).url)
    expect(page.get_by_text("are stored with their audio")).to_be_visible()
    expect(page.locator("#microphone")).to_be_focused()
    texts = record_changes(page, "#query", "e.textContent")
    levels = record_changes(page, "#level", "Number(e.ariaValueNow)")
    page.keyboard.press("Space")
    expect(page.get_by_role("status")).to_contain_text("Speak now")
    expect(page.locator("#results")).to_contain_text("雞先生想出市區玩")
    expect(page.locator("#query")).to_have_text(RIGHT)
    expect(page.locator("#microphone")).to_have_attribute("aria-pressed", "false")
    assert len(set(texts.json_value()) - {""}) > 1
    assert max(levels.json_value()) > 0.5

    page.locator("#alternatives").evaluate("e => e.open = true")
    with page.expect_response("**/v1/choices"):
        page.locator("#alternatives button").nth(1).click()
    [stored] = read_manifest(str(tmp_path / "searches.tsv"))
    assert stored.text == api.normalize_text(page.inner_text("#query"))
    assert not RIGHT.match(stored.text)


def test_the_button_stops_listening_and_escape_cancels(server, page, microphone, clip):
    microphone.write_bytes(encode(np.tile(clip[16_000:48_000], 10)))
    page.goto(server.url)
    expect(page.get_by_text("are not stored")).to_be_visible()
    page.click("#microphone")
    expect(page.locator("#query")).not_to_be_empty()
    page.click("#microphone")
    expect(page.get_by_role("status")).to_contain_text("You searched for")

    page.click("#microphone")
    expect(page.get_by_role("status")).to_contain_text("Speak now")
    page.keyboard.press("Escape")
    expect(page.locator("#microphone")).to_have_attribute("aria-pressed", "false")
    expect(page.locator("#query")).to_be_empty()


def test_typing_and_uploads_work_and_text_stays_text(server, page, clip):
    def search(text):
        page.fill("#typed", text)
        page.keyboard.press("Enter")

    page.goto(server.url)
    search("hoeng1 gong2 tin1 hei3")
    expect(page.get_by_role("link", name="香港天氣")).to_be_visible()
    expect(page.locator("#alternatives button").first).to_be_hidden()
    search("sek6 tau4")  # two words that are equally likely
    expect(page.get_by_text("Did you mean")).to_be_visible()
    expect(page.get_by_role("button", name="碩頭")).to_be_visible()

    search("hoeng9 gong2")
    expect(page.get_by_role("alert")).to_contain_text("hoeng9 is neither")

    search(f"飯盒{MARKUP}")
    expect(page.locator("#query")).to_have_text(f"飯盒{MARKUP}")
    expect(page.locator("#results")).to_contain_text(f"{MARKUP}$20 飯盒<script>")
    assert not page.locator("main :is(img, script, a)").count()

    def upload(content):
        page.set_input_files("#file", {"name": "a.m4a", "mimeType": "audio/mp4", "buffer": content})

    upload(encode(clip, "ipod", "aac", 48_000, "stereo"))
    expect(page.locator("#query")).to_have_text(RIGHT)
    upload(b"not audio")
    expect(page.get_by_role("alert")).to_contain_text("is not WAV")


def test_a_refused_microphone_is_explained(server, page):
    page.context.clear_permissions()
    page.context.grant_permissions([])  # so that every other is refused
    page.goto(server.url)
    page.click("#microphone")
    expect(page.get_by_role("alert")).to_contain_text("The microphone was refused")
    page.goto(f"{server.url}record")
    expect(page.get_by_role("alert")).to_contain_text("--recordings")


def test_plain_http_elsewhere_asks_for_the_token_and_explains_the_microphone(start_server, page):
    server = start_server(token=TOKEN, origins=["http://lan.test"])
    url = server.url.replace("127.0.0.1", "lan.test")
    page.goto(url)
    page.get_by_label("Ask whoever runs it").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("only over https")
    assert page.url == url
    page.fill("#typed", "tin1 hei3")
    page.keyboard.press("Enter")
    expect(page.locator("#results")).to_contain_text("天晴")


def test_a_speaker_consents_reads_listens_and_keeps(start_server, page, microphone, tmp_path):
    def record(samples):
        levels = record_changes(page, "#level", "Number(e.ariaValueNow)")
        microphone.write_bytes(encode(np.concatenate([quiet(1), samples, quiet(30)])))
        page.locator("#microphone").press("Space")
        expect(page.get_by_role("status")).to_contain_text("Speak now")
        if samples.max() > 0.1:
            wait_until(lambda: levels.evaluate("all => Math.max(...all) > 0.5 && !all.at(-1)"))
        page.keyboard.press("Space")

    page.goto(f"{start_server(recordings=tmp_path).url}record")
    page.click("#begin")
    expect(page.locator("#session")).to_be_hidden()
    page.get_by_label("I am 18 or over").check()
    page.get_by_label("Place").select_option("street")
    page.click("#begin")
    expect(page.locator("#prompt")).not_to_be_empty()
    prompt = page.text_content("#spoken")

    for samples, fault in ((quiet(1), "is silent"), (tone(amplitude=3), "is clipped")):
        record(samples)
        expect(page.get_by_role("alert")).to_contain_text(fault)
        expect(page.locator("#keep")).to_be_disabled()
    record(tone())
    expect(page.locator("#keep")).to_be_focused()
    wait_until(lambda: page.locator("#playback").evaluate("e => e.currentTime > 0"))
    assert not list(tmp_path.rglob("*.wav"))
    page.keyboard.press("Enter")
    expect(page.locator("#saved")).to_have_text("1")
    expect(page.locator("#spoken")).not_to_have_text(prompt)

    [take] = read_manifest(str(tmp_path / "recordings.tsv"))
    assert (take.text, take.speaker) == (prompt, page.inner_text("#speaker"))
    assert prompt in PROMPTS
    assert "\tstreet\t" in (tmp_path / "recordings.tsv").read_text(encoding="utf-8")
