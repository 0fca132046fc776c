"""Builds that are killed, run out of disk or race each other, or that were tampered with."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import joblib
import numpy as np
import psutil
import pytest

from lmforge import api
from lmforge.builds.folder import BuildDir
from tests.fixtures.samples import FILES, Hostile, lines, queries

RECIPE = """
[sources.log]
path = "{}"
[rescoring]
units = ["char"]
[evaluate]
decode = 0
"""
BUILD = [sys.executable, "-m", "lmforge", "build", "--work", "work", "-o", "out"]
# For each line of input, starts a build that dies on entering the first step that no earlier one
# has entered, and prints its status. Each is a fork, which saves loading the tables every time.
DYING = """
import contextlib, os, pathlib, signal, sys
from lmforge import api

def progress(step):
    entered = pathlib.Path("steps").read_text().splitlines()
    pathlib.Path("steps").write_text("\\n".join([*entered, step]))
    if step not in entered:
        os.kill(os.getpid(), signal.SIGKILL)
    return contextlib.nullcontext()

api.build("old.toml", "warm-up", work="warm-up-work")
for _ in sys.stdin:
    if not os.fork():
        api.build("new.toml", "out", work="work", progress=progress)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""
IN_PROCESSES = """
from lmforge.cli import main
from lmforge.engine import workers

workers.MIN_PROCESS_BYTES = 0
main()
"""


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def model(folder):
    """All but the parts that hold paths and times."""
    return {p: data for p, data in contents(folder).items() if p.stem not in ("report", "manifest")}


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")
    for name, log in {"old": lines(queries(200, 8)), "new": FILES["log.txt"]}.items():
        (folder / f"{name}.txt").write_text(log, encoding="utf-8")
        (folder / f"{name}.toml").write_text(RECIPE.format(f"{name}.txt"))
        api.build(folder / f"{name}.toml", folder / name)
    return folder


@pytest.fixture
def here(builds, tmp_path, monkeypatch):
    shutil.copytree(builds, tmp_path, dirs_exist_ok=True)
    shutil.copytree(builds / "old", tmp_path / "out")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def assert_finished(here):
    assert model(here / "out") == model(here / "new")
    assert not list(here.glob(".*"))


def test_a_build_killed_at_each_step_leaves_the_old_one_and_resumes(here):
    (here / "steps").touch()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", DYING], **pipes) as builder:

        def build():
            print(file=builder.stdin, flush=True)
            return int(builder.stdout.readline())

        while (status := build()) == -signal.SIGKILL:
            assert contents(here / "out") == contents(here / "old")
    assert status == 0
    assert_finished(here)
    pipeline = (here / "steps").read_text().splitlines()
    assert len(set(pipeline)) > 10
    for step in ("Reading log", "Normalising log", "Counting char n-grams"):
        assert pipeline.count(step) == 2  # once to die, and once to be done


def test_a_build_that_cannot_write_says_so_leaves_the_old_one_and_resumes(here):
    """A limit on each file's size stands in for a full disk. Each stops a later step."""
    for most in (2_000, 100_000, 500_000, 1_000_000):
        done = subprocess.run(
            [*BUILD, "new.toml"],
            capture_output=True,
            text=True,
            preexec_fn=lambda most=most: resource.setrlimit(resource.RLIMIT_FSIZE, (most, most)),
        )
        assert done.returncode == 1
        assert "File too large" in done.stderr.splitlines()[-1]
        assert "Traceback" not in done.stderr
        assert contents(here / "out") == contents(here / "old")
    subprocess.run([*BUILD, "new.toml"], check=True)
    assert_finished(here)


def test_two_builds_into_one_folder_leave_one_of_them_whole(here):
    (cache := here / "cache").mkdir()  # another user's, so that they share nothing but the folder
    users = {"old.toml": os.environ, "new.toml": os.environ | {"LMFORGE_CACHE": str(cache)}}
    racing = [subprocess.Popen([*BUILD, recipe], env=env) for recipe, env in users.items()]
    assert [each.wait() for each in racing] == [0, 0]
    assert model(here / "out") in (model(here / "old"), model(here / "new"))


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="one core needs no workers")
def test_ctrl_c_ends_a_build_and_its_workers_quietly(here):
    (here / "big.txt").write_text(lines(f"{n} 號" for n in range(240_000)), "utf-8")
    build = subprocess.Popen(
        [sys.executable, "-c", IN_PROCESSES, *BUILD[3:], "big.txt"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    # A worker that is still importing is the hardest to keep quiet.
    while build.poll() is None and len(psutil.Process(build.pid).children()) < 3:
        time.sleep(0.05)
    time.sleep(0.4)
    os.killpg(build.pid, signal.SIGINT)
    assert [line for line in build.stderr if " s  " not in line] == []
    assert build.wait() == 130
    assert contents(here / "out") == contents(here / "old")
    assert not list(here.glob(".*"))


@pytest.mark.parametrize("command", ["normalize", "tokenize", "pronounce", "translate"])
def test_a_closed_pipe_ends_quietly(tmp_path, command):
    (tmp_path / "log.txt").write_text(lines(queries(30_000, 1)), encoding="utf-8")
    pipeline = f"'{sys.executable}' -m lmforge {command} log.txt | head -1"
    done = subprocess.run(pipeline, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout.count("\n"), done.stderr) == (1, "")


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("build new.toml -o .", "did not make"),
        ("build new.toml -o new.txt", "did not make"),
        ("sweep new.toml -o out", "another kind"),
        ("export old --for kaldi -o out", "another kind"),
        ("train new.txt -o new.txt", "also an input"),
        ("prune out --size 40000 -o out/lm.arpa", "also an input"),
        ("mix old out --weights 1,1 -o out/lm.arpa", "also an input"),
    ],
)
def test_no_output_replaces_an_input_or_another_folder(here, lmforge, arguments, problem):
    before = contents(here)
    assert problem in lmforge(*arguments.split(), fails=True).stderr
    assert contents(here) == before


def test_loading_a_build_runs_no_code_from_it(here):
    with np.load(path := here / "out/rescoring/char.npz") as stored:
        arrays = dict(stored) | {"vocabulary": np.array([Hostile(here / "ran")])}
    np.savez(path, **arrays)
    with pytest.raises(api.UserError, match="damaged"):
        BuildDir(here / "out").rescorers()
    assert not (here / "ran").exists()


def test_a_build_of_a_later_format_is_refused(here):
    manifest = json.loads((path := here / "out/manifest.json").read_bytes())
    path.write_text(json.dumps(manifest | {"format": manifest["format"] + 1}))
    with pytest.raises(api.UserError, match="upgrade"):
        BuildDir(here / "out")
