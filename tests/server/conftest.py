import threading
from contextlib import ExitStack, contextmanager
from functools import cache

import pytest
import uvicorn

from lmforge import api
from lmforge.api import _serve
from lmforge.audio.read import read_audio
from tests.fixtures.samples import lines
from tests.server.serving import DOCUMENTS, Client, make_build, wait_until

open_acoustic_once = cache(_serve.open_acoustic)


@pytest.fixture(scope="session")
def served_build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "documents.tsv").write_text(lines(DOCUMENTS), encoding="utf-8")
    return make_build(folder)


@pytest.fixture(scope="session")
def clip(speech):
    """A reader whom the shipped model was not trained on says SAID."""
    return read_audio(str(speech / "yue_stories/audio/hbl_00001_02.opus"), 10)


@contextmanager
def serve_in_thread(folder, **options):
    """Runs `api.serve` in this process, so that all servers share one acoustic model."""
    started = []

    class Server(uvicorn.Server):
        def run(self, sockets):
            started.append((self, sockets[0].getsockname()[1]))
            super().run(sockets)

    thread = threading.Thread(target=api.serve, args=[folder], kwargs={"port": 0, **options})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(uvicorn, "Server", Server)
        patch.setattr(_serve, "open_acoustic", open_acoustic_once)
        thread.start()
        wait_until(lambda: started or not thread.is_alive(), 600)
    [(server, port)] = started
    try:
        yield Client(f"http://127.0.0.1:{port}/", options.get("token"))
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def server(served_build, speech):
    """A server with the default settings."""
    with serve_in_thread(served_build, documents=served_build.parent / "documents.tsv") as client:
        yield client


@pytest.fixture
def start_server(served_build, speech):
    """Starts a server with other settings."""
    with ExitStack() as stack:

        def start(folder=served_build, **options):
            options.setdefault("documents", served_build.parent / "documents.tsv")
            return stack.enter_context(serve_in_thread(folder, **options))

        yield start
