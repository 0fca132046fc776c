import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lmforge.core import forks
from lmforge.core.garbage import COLLECTION_INTERVAL

gc.set_threshold(COLLECTION_INTERVAL)  # as the command does

pytest_plugins = ["tests.fixtures.graphs", "tests.fixtures.recipes", "tests.fixtures.servers"]

MUST_RUN = tuple(os.environ.get("LMFORGE_MUST_RUN", "").split())


def pytest_configure(config):
    """A path that has moved must not silently stop forcing its tests to run."""
    for path in MUST_RUN:
        if not (config.rootpath / path).exists():
            raise pytest.UsageError(f"LMFORGE_MUST_RUN names {path}, which does not exist")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if not report.skipped:
        return report
    # The S3 server is one of the peers, which only a run of all the tests requires.
    lacks_peer = "needs weed" in str(report.longrepr) and "tests" not in MUST_RUN
    if report.nodeid.startswith(MUST_RUN) and not lacks_peer:
        report.outcome, report.longrepr = "failed", f"this test must run: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither use nor fill the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LMFORGE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of public corpora."""
    if not (folder := os.environ.get("LMFORGE_DATA")):
        pytest.skip("set LMFORGE_DATA to the public data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def speech(data):
    pytest.importorskip("torch", reason="needs the extra `audio`")
    return data / "speech"


@pytest.fixture(scope="session")
def peer():
    """Finds a program, such as KenLM's or Kaldi's, in $LMFORGE_PEERS/*/bin or on the PATH."""

    def find(name):
        folder = os.environ.get("LMFORGE_PEERS")
        installed = sorted(Path(folder).resolve().glob(f"*/bin/{name}")) if folder else []
        return next(iter(installed), None) or shutil.which(name) or pytest.skip(f"needs {name}")

    return find


@pytest.fixture(scope="session")
def lmforge():
    """Runs the command as a user does. It succeeds unless `fails`, never with a traceback."""

    def run(*arguments, stdin="", fails=False, cwd=None):
        done = subprocess.run(
            [sys.executable, "-m", "lmforge", *map(str, arguments)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=cwd,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert bool(done.returncode) == fails, done.stderr
        return done

    return run


@pytest.fixture
def three_cores(monkeypatch):
    """Shares even a few items among three processes, as the command does with many."""
    if sys.platform != "linux":
        pytest.skip("only Linux forks")
    monkeypatch.setattr(forks, "THREADS", 3)
    monkeypatch.setattr(forks, "MIN_ITEMS_PER_FORK", 2)
    monkeypatch.setattr(forks, "_is_allowed", True)
    monkeypatch.setattr(forks, "_has_thread_pool", lambda: False)
