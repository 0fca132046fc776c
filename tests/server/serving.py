"""A small build, audio to send to it, and clients of its server."""

import io
import json
import time
from dataclasses import dataclass
from itertools import count

import av
import httpx2 as httpx
import numpy as np
from openai import OpenAI
from websockets.sync.client import connect

from lmforge import api
from lmforge.core.han import split_mixed_tokens
from tests.fixtures.samples import lines

RATE = 16_000
TOKEN = "a-token-of-some-length"
SAID = "今日雞先生同an鴨想出市區玩"
MARKUP = "<img src=x onerror=alert(1)>"
SECRET = "鑫淼牙醫"
# The number of people who typed each query. Each n-gram of 去香港天氣 is common, but it is not.
LOG = {SAID: 4, SAID.replace("區", "俱"): 3, "香港天氣": 30, "去香港": 3, "$20 飯盒": 6}
LOG |= {"石頭": 3, "碩頭": 4, SECRET: 2, "去香港天氣": 1}
PROMPTS = {SAID, SAID.replace("區", "俱"), "香港天氣", "去香港", "二十蚊飯盒", "石頭", "碩頭"}
DOCUMENTS = [
    "title\ttext\turl",
    "雞先生\t今日雞先生想出市區玩。\t/relative",
    "香港天氣\t天晴\thttps://example.com/weather",
    f"飯盒{MARKUP}\t$20 飯盒<script>alert(2)</script>\tjavascript:alert(3)",
]


def make_build(folder, log=LOG):
    users = count()
    rows = [f"u{next(users)}\t{query}" for query, people in log.items() for _ in range(people)]
    (folder / "log.tsv").write_text(lines(["user_id\tquery", *rows]), encoding="utf-8")
    # Without the thirty thousand characters that have a reading, each graph is made at once.
    words = sorted(set(split_mixed_tokens(" ".join([*PROMPTS, "清泉橋"]))))
    (folder / "words.txt").write_text(lines(words), encoding="utf-8")
    (folder / "recipe.toml").write_text(
        '[sources.log]\npath = "log.tsv"\ncolumn = "query"\n[model]\nvocabulary = "words.txt"\n'
        "[rescoring]\nunits = []\n[evaluate]\ndecode = 0\n"
    )
    api.build(folder / "recipe.toml", folder / "build", work=folder / "work")
    return folder / "build"


def quiet(seconds, seed=0):
    """A quiet room's noise."""
    return np.random.default_rng(seed).normal(0, 3e-4, round(seconds * RATE)).astype(np.float32)


def tone(seconds=0.6, amplitude=0.3):
    """A stand-in for a take: a tone with a little quiet on each side."""
    wave = amplitude * np.sin(np.arange(round(seconds * RATE)) * 0.1)
    return np.concatenate([quiet(0.3), np.clip(wave, -1, 1), quiet(0.3)]).astype(np.float32)


def pcm(samples):
    return (samples * 32767).astype("<i2").tobytes()


def encode(samples, container="wav", codec="pcm_s16le", rate=RATE, layout="mono"):
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate = RATE
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        track = output.add_stream(codec, rate, layout=layout)
        output.mux([*track.encode(frame), *track.encode()])
    return file.getvalue()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


@dataclass
class Client:
    url: str
    token: str | None = None

    def __post_init__(self):
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def transcribe(self, content, **options):
        plain = httpx.Client(trust_env=False)
        key = self.token or "unused"
        openai = OpenAI(base_url=f"{self.url}v1", api_key=key, max_retries=0, http_client=plain)
        return openai.audio.transcriptions.create(model="any", file=("clip", content), **options)

    def connect(self, query="", **options):
        return connect(f"{self.url.replace('http', 'ws')}v1/stream{query}", proxy=None, **options)

    def shake_hands(self, query="", **options):
        with self.connect(query, **options):
            pass

    def stream(self, audio, size=6400, **config):
        """Talk as Vosk's own client does, and return every reply."""
        with self.connect() as socket:
            socket.send(json.dumps({"config": config}))
            chunks = [audio[start : start + size] for start in range(0, len(audio), size)]
            replies = []
            for message in [*chunks, '{"eof" : 1}']:
                socket.send(message)
                replies.append(json.loads(socket.recv()))
        return replies

    def record(self, samples, **fields):
        fields = {"text": "香港天氣", "speaker": "s1", "consent": "yes"} | fields
        return self.http.post("/v1/recordings", data=fields, files={"file": encode(samples)})
