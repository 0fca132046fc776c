"""`lmforge serve` as a process: without PyTorch, killed, and given unsafe arguments."""

import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2 as httpx
import pytest
from websockets.exceptions import InvalidStatus

from lmforge import api
from lmforge.audio.manifest import read_manifest
from lmforge.audio.read import read_audio
from lmforge.server.recording import RECORDING_COLUMNS
from lmforge.server.store import ClipStore
from tests.server.serving import TOKEN, Client, tone, wait_until

WITHOUT_SPEECH = """
import sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "soundfile", "soxr", "silero_vad"]))
from lmforge.cli import main
main()
"""


def test_text_needs_no_pytorch_and_a_kill_loses_no_recording(served_build, tmp_path):
    arguments = ["serve", served_build, "--port", "0", "--recordings", tmp_path]
    command = [sys.executable, "-c", WITHOUT_SPEECH, *arguments]
    acknowledged = []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            news = ""
            for line in process.stderr:
                news += line
                if "serving at" in line:
                    break
            assert "serving text only" in news
            assert "[audio]" in news
            server = Client(re.search(r"http://127\.0\.0\.1:\d+/", news)[0])
            corrected = server.http.post("/v1/correct", json={"text": "香港天气"})
            typed = server.http.post("/v1/syllables", json={"text": "hoeng gong tin hei"})
            assert corrected.json()["text"] == typed.json()["text"] == "香港天氣"
            assert server.http.post("/v1/audio/transcriptions").status_code == 501
            with pytest.raises(InvalidStatus, match="501"):
                server.shake_hands()

            def record_until_killed():
                with suppress(httpx.TransportError):
                    while True:
                        acknowledged.append(server.record(tone()).json()["id"])

            with ThreadPoolExecutor() as pool:
                speakers = [pool.submit(record_until_killed) for _ in range(4)]
                wait_until(lambda: len(acknowledged) > 20 or any(each.done() for each in speakers))
                process.kill()
            assert [each.result() for each in speakers] == [None] * 4
        finally:
            process.kill()
        assert process.stderr.read() == ""

    restarted = ClipStore(tmp_path, "recordings", RECORDING_COLUMNS)
    acknowledged.append(restarted.add(tone(), {"text": "香港天氣"})["id"])
    clips = read_manifest(str(restarted.manifest))
    assert set(acknowledged) <= {clip.id for clip in clips}
    assert {(clip.text, len(read_audio(clip.path, 9))) for clip in clips} == {
        ("香港天氣", len(tone()))
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"host": "0.0.0.0"}, "needs a `token`"),
        ({"host": ""}, "needs a `token`"),
        ({"origins": ["https://search.example.com"]}, "needs a `token`"),
        ({"token": "short"}, "16 or more"),
        ({"token": TOKEN, "origins": ["*"]}, "not an origin"),
        ({"certificate": "missing.pem"}, "PEM"),
        ({"port": 70_000}, "`port`"),
        ({"port": 0, "documents": "missing.tsv"}, "missing.tsv"),
    ],
)
def test_unsafe_or_wrong_arguments_are_refused(served_build, options, cause):
    with pytest.raises(api.UserError, match=cause):
        api.serve(served_build, **options)


def test_a_taken_port_and_an_unfit_folder_are_refused(served_build, tmp_path):
    other = socket.create_server(("127.0.0.1", 0))
    with other, pytest.raises(api.UserError, match="already in use"):
        api.serve(served_build, port=other.getsockname()[1])
    with pytest.raises(api.UserError, match="outside it"):
        api.serve(served_build, store=served_build / "clips")
    (tmp_path / "recordings.tsv").write_text("path\ttext\n")
    with pytest.raises(api.UserError, match="its columns"):
        api.serve(served_build, port=0, recordings=tmp_path)
