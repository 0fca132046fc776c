"""The endpointer, the checks on a take, prompts, documents, subtitles and the store."""

import os
from collections import Counter

import numpy as np
import pytest

from lmforge.audio.manifest import read_manifest
from lmforge.audio.vad import ENDPOINT_FRAMES, FRAME, Endpointer, VoiceActivityDetector
from lmforge.core.locale import YUE_HK
from lmforge.decode.alignment import WordTiming
from lmforge.metrics.webscore import Document
from lmforge.server.documents import DocumentSearch
from lmforge.server.recording import draw_prompts, find_fault
from lmforge.server.store import ClipStore
from lmforge.server.transcriptions import split_at_pauses
from tests.server.serving import RATE, quiet, tone


def split_at_random(audio, seed):
    return np.split(audio, np.sort(np.random.default_rng(seed).integers(len(audio), size=200)))


def test_the_detector_streams_what_sileros_own_wrapper_computes(clip):
    from silero_vad import load_silero_vad

    detector = VoiceActivityDetector()
    found = [each for chunk in split_at_random(clip, 0) for _, each in detector.accept(chunk)]
    expected = load_silero_vad(sequence=True).audio_forward(clip)[: len(clip) // FRAME]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_utterances_do_not_depend_on_the_chunks(clip):
    audio = np.concatenate([quiet(3), clip, quiet(2), clip, quiet(1)])
    whole = Endpointer().accept(audio)
    endpointer = Endpointer()
    chunked = [each for chunk in split_at_random(audio, 1) for each in endpointer.accept(chunk)]
    assert len(whole) == 2
    assert 2.5 < whole[0].start < 4
    for one, other in zip(whole, chunked, strict=True):
        first = round(one.start * RATE)
        np.testing.assert_array_equal(one.samples, audio[first : first + len(one.samples)])
        np.testing.assert_array_equal(one.samples, other.samples)


def test_a_short_pause_ends_nothing_and_endless_speech_is_cut(clip):
    phrase = np.concatenate([clip[RATE : 3 * RATE], quiet(ENDPOINT_FRAMES * FRAME / RATE / 2)])
    [utterance] = Endpointer().accept(np.tile(phrase, 12))
    assert utterance.seconds == 24
    assert not Endpointer().accept(100 * quiet(5))


@pytest.mark.parametrize(
    ("samples", "fault"),
    [
        (tone(), None),
        (tone(amplitude=0.95), None),
        (tone(amplitude=0.02), None),
        (np.concatenate([np.zeros(RATE, np.float32), 50 * quiet(2)]), "silent"),  # a loud fan
        (np.zeros(RATE, np.float32), "silent"),
        (np.zeros(0, np.float32), "silent"),
        (tone(0.04), "silent"),  # a click
        (tone(amplitude=1.3), "clipped"),
        (tone()[: -RATE // 2], "cut off"),
        (tone()[RATE // 2 :], "cut off"),
    ],
)
def test_unfit_takes_are_caught(samples, fault):
    assert find_fault(samples) == fault


def test_prompts_are_drawn_by_frequency_without_repeats():
    rng = np.random.default_rng(0)
    draws = [draw_prompts({"a": 70, "b": 20, "c": 10}, 5, rng) for _ in range(1000)]
    assert all(sorted(draw) == ["a", "b", "c"] for draw in draws)
    assert Counter(draw[0] for draw in draws) == pytest.approx(
        {"a": 700, "b": 200, "c": 100}, abs=40
    )


def test_subtitles_are_cut_at_the_longest_pauses():
    words = [WordTiming("a", start, start + 1) for start in (0, 1, 2, 5, 6, 7.5, 11, 12)]
    assert [len(run) for run in split_at_pauses(words)] == [3, 3, 2]


def test_a_title_that_is_the_query_comes_first_and_a_snippet_shows_the_match():
    documents = [Document("旺角街市", "旺角", ""), Document("旺角", "地方。" * 99 + "銅鑼灣", "")]
    search = DocumentSearch(documents, YUE_HK).search
    assert [found["title"] for found in search("旺角")] == ["旺角", "旺角街市"]
    [found] = search("铜锣湾")
    assert found["snippet"].startswith("…")
    assert found["snippet"].endswith("銅鑼灣")
    assert search("!") == search("") == []


def test_a_manifest_survives_an_editor_and_a_full_disk(tmp_path, monkeypatch):
    store = ClipStore(tmp_path, "takes", ["text"])
    row = store.add(tone(), {"text": "一"})
    edited = store.manifest.read_text(encoding="utf-8").strip().replace("\n", "\r\n")
    store.manifest.write_bytes(edited.encode("utf-8-sig"))
    store = ClipStore(tmp_path, "takes", ["text"])
    write = os.write
    with monkeypatch.context() as patch, pytest.raises(OSError, match="full"):
        patch.setattr(os, "write", lambda file, content: write(file, content[:9]))
        store.append(row)
    store.add(tone(), {"text": "二"})
    assert [clip.text for clip in read_manifest(str(store.manifest))] == ["一", "二"]
