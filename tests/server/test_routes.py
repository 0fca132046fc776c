"""The server through its real clients: the protocols, a rebuild, and what makes it safe."""

import json
import logging
import shutil
import socket
import ssl
import stat
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict

import httpx2 as httpx
import numpy as np
import openai
import pytest
import soxr
from websockets.exceptions import ConnectionClosedOK, InvalidStatus

from lmforge import api
from lmforge.audio.manifest import read_manifest
from lmforge.audio.read import read_audio
from lmforge.builds.folder import BuildDir
from lmforge.correction.model import load_default_model, save_tuned_model
from lmforge.server import guard, limits, vosk, watcher
from lmforge.server.served_build import ServedBuild
from tests.server.serving import (
    LOG,
    PROMPTS,
    RATE,
    SAID,
    TOKEN,
    Client,
    encode,
    make_build,
    pcm,
    quiet,
    tone,
    wait_until,
)


def is_right(text):
    return text.lower().replace(" ", "") == SAID


def get_error(response):
    return response.status_code, response.json()["error"]["message"]


def decode(server, syllables):
    return server.http.post("/v1/syllables", json={"text": syllables})


def open_request(server, length, path="/v1/correct", kind="application/json"):
    """Send a request's head and no body."""
    connection = socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=60)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\n"
    connection.sendall(f"{head}Content-Length: {length}\r\n\r\n".encode())
    return connection


@pytest.fixture
def decodes(monkeypatch):
    """The length of each stretch of audio that is decoded."""
    lengths = []
    transcribe = ServedBuild.transcribe

    def spy(self, samples, start=0.0):
        lengths.append(len(samples))
        return transcribe(self, samples, start)

    monkeypatch.setattr(ServedBuild, "transcribe", spy)
    return lengths


# OpenAI's API


@pytest.mark.parametrize(
    "kind",
    [
        ("wav", "pcm_s24le", 48_000, "stereo"),
        ("ipod", "aac", 44_100, "stereo"),  # M4A
        ("webm", "libopus", 48_000, "mono"),
        ("mp3", "libmp3lame", 22_050, "mono"),
    ],
    ids=lambda kind: kind[0],
)
def test_files_are_transcribed_as_people_have_them(server, clip, kind):
    assert is_right(server.transcribe(encode(clip, *kind), language="zh", prompt="x").text)


def test_each_response_format_has_the_same_text_and_times(server, clip):
    file = encode(np.concatenate([quiet(1), clip]))
    details = server.transcribe(
        file, response_format="verbose_json", timestamp_granularities=["word"]
    )
    [segment] = details.segments
    assert is_right(details.text)
    assert segment.text == details.text == details.alternatives[0]["text"]
    assert "".join(word.word for word in details.words) == SAID
    assert 1 < segment.start == details.words[0].start < segment.end <= details.duration < 6
    assert server.transcribe(file, response_format="text") == f"{details.text}\n"
    cue = f"1\n00:00:{segment.start:06.3f} --> 00:00:{segment.end:06.3f}\n{details.text}\n\n"
    assert server.transcribe(file, response_format="vtt") == f"WEBVTT\n\n{cue}"
    assert server.transcribe(file, response_format="srt") == cue.replace(".", ",")


def test_a_long_file_is_decoded_in_windows_on_one_clock(server, clip):
    file = encode(np.concatenate([np.zeros(40 * RATE, np.float32), clip]))
    [segment] = server.transcribe(file, response_format="verbose_json").segments
    assert is_right(segment.text)
    assert 40 < segment.start < 42


def test_bad_uploads_are_refused_with_their_cause(server, clip, tmp_path):
    (tmp_path / "private.wav").write_bytes(encode(clip))
    playlist = f"ffconcat version 1.0\nfile {tmp_path}/private.wav\n".encode()
    too_long = encode(np.zeros(601 * RATE, np.float32), "flac", "flac")
    for content, options, cause in [
        (b"", {}, "not WAV"),
        (np.random.default_rng(0).bytes(5000), {}, "not WAV"),
        (encode(clip, "ipod", "aac")[:3000], {}, "damaged"),
        (playlist, {}, "not WAV"),
        (encode(clip, rate=1000), {}, "sample rate"),
        (too_long, {}, "limit of 600 s"),
        (encode(clip), {"response_format": "pdf"}, "response_format"),
        (encode(clip), {"stream": True}, "/v1/stream"),
    ]:
        with pytest.raises(openai.BadRequestError, match=cause):
            server.transcribe(content, **options)
    assert server.transcribe(encode(np.zeros(RATE, np.float32))).text == ""


# Vosk's protocol


def test_a_stream_has_partial_results_and_ends_each_utterance_itself(server, clip):
    audio = np.concatenate([quiet(1), clip, quiet(1), clip, quiet(1)])
    replies = server.stream(pcm(audio))
    *finals, last = (reply for reply in replies if "partial" not in reply)
    assert [is_right(final["text"]) for final in finals] == [True, True]
    assert last["text"] == ""
    assert any(0 < len(reply.get("partial", "")) < len(SAID) for reply in replies)
    assert replies[replies.index(finals[0]) + 1] == {"partial": ""}
    first, second = (final["result"][0]["start"] for final in finals)
    assert second - first == pytest.approx(1 + len(clip) / RATE, abs=0.1)


def test_a_stream_takes_any_rate_and_odd_chunks_and_gives_alternatives(server, clip):
    audio = pcm(soxr.resample(clip, RATE, 44_100))
    replies = server.stream(audio, 99_999, sample_rate=44_100, max_alternatives=2, words=False)
    best, other = next(reply["alternatives"] for reply in replies if "alternatives" in reply)
    assert is_right(best["text"])
    assert set(best) == set(other) == {"text", "confidence"}
    assert best["confidence"] > other["confidence"]


def test_the_final_decode_starts_in_the_pause_and_is_not_repeated(server, clip, decodes):
    with server.connect() as connection:
        connection.send(pcm(np.concatenate([clip[: 3 * RATE], quiet(0.5)])))
        assert "partial" in json.loads(connection.recv())
        wait_until(lambda: decodes)
        connection.send(pcm(quiet(0.5)))
        assert json.loads(connection.recv())["text"].startswith("今日")
    assert len(decodes) == 1


def test_no_partial_result_starts_while_a_final_one_is_due(server, clip, monkeypatch):
    lengths = []
    release = threading.Event()
    transcribe = ServedBuild.transcribe

    def wait(self, samples, start):
        lengths.append(len(samples))
        release.wait(60)
        return transcribe(self, samples, start)

    monkeypatch.setattr(ServedBuild, "transcribe", wait)
    with server.connect() as ending, server.connect() as speaking:
        ending.send(pcm(np.concatenate([clip[: 2 * RATE], quiet(1)])))
        wait_until(lambda: lengths)
        speaking.send(pcm(clip[: 3 * RATE]))
        assert json.loads(speaking.recv()) == {"partial": ""}
        release.set()
        assert "text" in json.loads(ending.recv())
    assert len(lengths) == 1


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        (["hello"], "Invalid JSON"),
        (["{}"], "binary"),
        (['{"config": {"sample_rate": 1}}'], "sample_rate"),
        ([b"\0\0", '{"config": {}}'], "before any audio"),
        ([bytes(2 * RATE)] * 3, "limit of 2 s"),
        ([], "timed out"),
    ],
)
def test_a_faulty_stream_is_told_why_it_ends(server, monkeypatch, messages, cause):
    monkeypatch.setattr(vosk, "MAX_AUDIO_SECONDS", 2)
    monkeypatch.setattr(vosk, "MAX_IDLE_SECONDS", 60 if messages else 0.1)
    with server.connect() as connection:
        for message in messages:
            connection.send(message)
        while "partial" in (reply := json.loads(connection.recv())):
            pass
    assert cause in reply["error"]


def test_reset_ends_the_utterance_and_eof_the_stream(server):
    with server.connect() as connection:
        for command in ('{"reset" : 1}', '{"eof":1}'):
            connection.send(command)
            assert json.loads(connection.recv())["text"] == ""
        with pytest.raises(ConnectionClosedOK):
            connection.recv()


# Text


def test_correction_gives_what_the_library_does(server, served_build):
    corrector = api.Corrector.load(served_build)
    for text in ("香港天戲", ["香港天戲", "香港天氣"], ""):
        answer = server.http.post("/v1/correct", json={"text": text}).json()
        assert answer == json.loads(json.dumps(asdict(corrector.correct(text))))
    assert "20" in server.http.post("/v1/correct", json={"text": "二十蚊飯盒"}).json()["text"]
    for body, cause in [
        ({"text": "天", "recognizer": "whisper"}, "not tuned"),
        ({"text": ["天" * 6000] * 2}, "10,000"),
        ({"query": "天"}, "`text`"),
    ]:
        assert cause in get_error(server.http.post("/v1/correct", json=body))[1]
    assert get_error(server.http.post("/v1/correct", data={"text": "天"}))[0] == 415


def test_syllables_come_back_in_written_form_and_find_documents(server):
    text = decode(server, "ji6 sap6 man1 faan6 hap6").json()["text"]
    assert "20" in text
    [found] = server.http.post("/v1/search", json={"text": text}).json()["results"]
    assert found["title"].startswith("飯盒")
    [found] = server.http.post("/v1/search", json={"text": "天气"}).json()["results"]
    assert found["url"] == "https://example.com/weather"


def test_a_rebuild_is_picked_up_and_no_request_fails(
    start_server, served_build, clip, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.1)
    shutil.copytree(served_build.parent, tmp_path, dirs_exist_ok=True)
    server = start_server(tmp_path / "build")
    answers = []

    def ask_until_rebuilt():
        answers.append(decode(server, "sek6 tau4").raise_for_status().json()["text"])
        return answers[-1] == "石頭" or (rebuilt.done() and rebuilt.exception())

    monkeypatch.setattr(vosk, "MAX_IDLE_SECONDS", 600)
    with ThreadPoolExecutor() as pool, server.connect() as connection:
        connection.send(pcm(clip[: 2 * RATE]))
        connection.recv()
        rebuilt = pool.submit(make_build, tmp_path, LOG | {"碩頭": 0, "石頭": 50})
        wait_until(ask_until_rebuilt)
        connection.send(pcm(np.concatenate([clip[2 * RATE :], quiet(1)])))
        assert is_right(json.loads(connection.recv())["text"])
    assert (answers[0], answers[-1]) == ("碩頭", "石頭")

    save_tuned_model(BuildDir(tmp_path / "build"), "Whisper", load_default_model())
    tuned = {"text": "天", "recognizer": "WHISPER"}
    wait_until(lambda: server.http.post("/v1/correct", json=tuned).is_success)

    (tmp_path / "build/text/normalizer.json").write_text("damaged")
    wait_until(lambda: "still serving the earlier build" in caplog.text)
    assert decode(server, "sek6 tau4").json()["text"] == "石頭"


# Safe by default


def test_other_host_names_and_other_sites_are_refused(server):
    for path in ("/", "/health", "/v1/status"):
        assert server.http.get(path, headers={"Host": "localhost:1"}).status_code == 200
        for host in ("evil.example", "127.0.0.1.evil.example", "192.0.2.1", "[", ""):
            assert server.http.get(path, headers={"Host": host}).status_code == 403
    for origin in ("https://evil.example", "http://127.0.0.1:1", "null"):
        answer = server.http.post("/v1/correct", json={"text": ""}, headers={"Origin": origin})
        assert answer.status_code == 403
        with pytest.raises(InvalidStatus, match="403"):
            server.shake_hands(origin=origin)
    server.shake_hands(origin=server.url.rstrip("/"))


def test_a_token_guards_every_route_and_a_named_origin_is_let_in(start_server, clip):
    site = "https://search.example.com"
    server = start_server(token=TOKEN, origins=[f"{site}:443/"])
    for stranger in (Client(server.url), Client(server.url, "wrong")):
        for path in ("/", "/record", "/v1/status", "/v1/prompts", "/?token=天"):
            assert stranger.http.get(path).status_code == 401
        assert decode(stranger, "tin1").status_code == 401
        with pytest.raises(openai.AuthenticationError):
            stranger.transcribe(b"")
    assert stranger.http.get("/health").json() == {"status": "ok"}
    with pytest.raises(InvalidStatus, match="401"):
        server.shake_hands()
    server.shake_hands(f"?token={TOKEN}")
    assert server.transcribe(encode(quiet(0.01))).text == ""

    answer = server.http.get("/v1/status", headers={"Host": "search.example.com", "Origin": site})
    assert (answer.status_code, answer.headers["access-control-allow-origin"]) == (200, site)
    assert server.http.get("/v1/status", headers={"Host": "evil.example"}).status_code == 403


def test_https_keeps_a_pages_token_in_a_secure_cookie(start_server, peer, tmp_path):
    certificate = tmp_path / "certificate.pem"
    key = tmp_path / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([peer("openssl"), *request.split(), "-out", certificate, "-keyout", key])
    url = start_server(token=TOKEN, certificate=certificate, key=key).url.replace("http", "https")
    trusted = ssl.create_default_context(cafile=certificate)
    answer = httpx.get(f"{url}record?token={TOKEN}", verify=trusted, trust_env=False)
    assert answer.headers["location"] == "/record"
    assert {"HttpOnly", "Secure"} <= set(answer.headers["set-cookie"].split("; "))


def test_nothing_is_stored_or_logged(
    server, served_build, clip, monkeypatch, caplog, capfd, recwarn
):
    def list_files():
        return {path: path.stat().st_mtime_ns for path in served_build.parent.rglob("*")}

    caplog.set_level(logging.DEBUG, "lmforge")
    monkeypatch.setattr(tempfile, "TemporaryFile", None)  # to which a large upload would spill
    before = list_files()
    answer = server.transcribe(encode(clip, "wav", "pcm_s32le", 48_000, "stereo"))
    assert set(answer.to_dict()) == {"text"}
    assert decode(server, "tin1 hei3 鑫").status_code == 400
    monkeypatch.setattr(ServedBuild, "correct", lambda _, texts, *__: int(texts[0]))
    assert get_error(server.http.post("/v1/correct", json={"text": "鑫"}))[0] == 500
    wait_until(lambda: "ValueError" in caplog.text)
    assert server.record(tone()).status_code == 404

    said = caplog.text + "".join(capfd.readouterr()) + str([each.message for each in recwarn])
    assert "鑫" not in said
    assert "雞" not in said
    assert list_files() == before


def test_a_large_or_slow_request_is_refused_before_it_is_read(server, monkeypatch):
    upload = ("/v1/audio/transcriptions", "multipart/form-data; boundary=x")
    with open_request(server, limits.MAX_UPLOAD_BYTES + 1, *upload) as connection:
        assert b" 413 " in connection.recv(99)
    chunked = server.http.post("/v1/correct", content=iter([bytes(limits.MAX_JSON_BYTES + 1)]))
    assert get_error(chunked) == (413, "the request is over the limit of 256 KB")
    with server.connect() as connection:
        connection.send(bytes(limits.MAX_MESSAGE_BYTES + 1))
        wait_until(lambda: connection.close_code)
    assert connection.close_code in (1009, 1006)  # the reset may overtake the refusal
    monkeypatch.setattr(guard, "MAX_BODY_SECONDS", 0.1)
    with open_request(server, 10) as connection:
        assert b" 408 " in connection.recv(99)


def test_connections_are_limited_and_vanished_clients_free_theirs(start_server, clip, caplog):
    server = start_server()
    with ExitStack() as stack:
        streams = [stack.enter_context(server.connect()) for _ in range(limits.MAX_STREAMS)]
        with pytest.raises(InvalidStatus, match="503"):
            server.shake_hands()
        for _ in range(limits.MAX_REQUESTS):
            stack.enter_context(open_request(server, 10))
        wait_until(lambda: decode(server, "tin1").status_code == 503)
        assert server.http.get("/health").status_code == 200
        streams[0].send(pcm(np.concatenate([clip[: 2 * RATE], quiet(1)])))
        for stream in streams:
            stream.socket.shutdown(socket.SHUT_RDWR)
    wait_until(lambda: decode(server, "tin1").status_code == 200)
    assert is_right(server.stream(pcm(np.concatenate([clip, quiet(1)])), 10**6)[0]["text"])
    assert "failed" not in caplog.text


# What is kept, when a folder is named


def test_a_stored_search_is_labelled_only_by_its_users_last_choice(start_server, clip, tmp_path):
    server = start_server(store=tmp_path / "store")
    manifest = tmp_path / "store/searches.tsv"
    uploaded = server.transcribe(encode(clip), response_format="verbose_json")
    [streamed, _] = server.stream(pcm(np.concatenate([clip, quiet(1)])), 10**6)
    assert [(each.id, each.text) for each in read_manifest(str(manifest))] == [
        (uploaded.id, ""),
        (streamed["id"], ""),
    ]

    def choose(text):
        return server.http.post("/v1/choices", json={"id": uploaded.id, "text": text}).status_code

    texts = [each["text"] for each in uploaded.alternatives]
    assert [choose(texts[1]), choose(texts[0]), choose("=1+1\t")] == [204, 204, 404]
    chosen, other = read_manifest(str(manifest))
    assert (chosen.text, other.text) == (SAID, "")
    np.testing.assert_allclose(read_audio(chosen.path, 10), clip, atol=1e-4)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in manifest.parent.rglob("*")}
    assert modes == {0o600, 0o700}


def test_prompts_are_whole_queries_over_the_threshold_and_takes_are_checked(start_server, tmp_path):
    server = start_server(recordings=tmp_path)
    prompts = server.http.get("/v1/prompts").json()["prompts"]
    assert {prompt["spoken"] for prompt in prompts} == PROMPTS
    for samples, fields, cause in [
        (tone(), {"consent": ""}, "consent"),
        (tone(), {"speaker": "../x"}, "speaker"),
        (tone(), {"text": "去香港天氣"}, "prompt"),
        (quiet(1), {}, "silent"),
        (tone(amplitude=2), {}, "clipped"),
        (tone(31), {}, "limit of 30 s"),
    ]:
        assert cause in get_error(server.record(samples, **fields))[1]
    assert not list(tmp_path.rglob("*.*"))
