"""The stage cache: what its keys cover, and what becomes of a damaged stage."""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pyarrow as pa
import pytest

import lmforge
from lmforge import ngram
from lmforge.core.errors import UserError
from lmforge.engine import spark
from lmforge.engine.cache import StageCache, make_stage_key
from lmforge.engine.local import LocalEngine, open_local_engine


def test_a_key_covers_packages_given_as_objects_or_by_name():
    assert make_stage_key([ngram], 1) == make_stage_key(["ngram"], 1)
    keys = [
        make_stage_key([], 1),
        make_stage_key([], 2),
        make_stage_key([ngram], 1),
        make_stage_key(["ngram.model"], 1),
    ]
    assert len(set(keys)) == len(keys)


@pytest.mark.parametrize("name", ["absent", "moved"])
def test_a_key_that_names_no_package_is_an_error(name, tmp_path, monkeypatch):
    (tmp_path / "moved/__pycache__").mkdir(parents=True)
    monkeypatch.setattr(lmforge, "__path__", [*lmforge.__path__, str(tmp_path)])
    with pytest.raises(ModuleNotFoundError, match=f"lmforge.{name}"):
        make_stage_key([name])


def session_with_executor(folder):
    """Stands in for a Spark session whose one executor imports lmforge from `folder`."""
    cloudpickle = pytest.importorskip("pyspark.cloudpickle")
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(0))"

    def run(function):
        task = cloudpickle.dumps(function)
        result = subprocess.check_output([sys.executable, "-c", script], input=task, cwd=folder)
        return SimpleNamespace(collect=lambda: [result.decode().strip()])

    context = SimpleNamespace(parallelize=lambda *_: SimpleNamespace(map=run))
    return SimpleNamespace(sparkContext=context)


def test_executors_must_have_every_file_as_the_driver_has_it(tmp_path):
    caches = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(Path(lmforge.__file__).parent, tmp_path / "lmforge", ignore=caches)
    session = session_with_executor(tmp_path)
    spark._check_executors(session)
    for package in ("translate", "core", "grammars"):
        path = copy / package / "__init__.py"
        original = path.read_bytes()
        path.write_bytes(original + b"# edited\n")
        with pytest.raises(UserError, match="another version"):
            spark._check_executors(session)
        path.write_bytes(original)


NUMBERS = pa.schema({"n": pa.int64()})
DAMAGES = {
    "missing": Path.unlink,
    "cut short": lambda part: part.write_bytes(part.read_bytes()[:-20]),
    "copied": lambda part: shutil.copy(part, part.with_stem("part copy")),
    "overwritten": lambda part: part.write_bytes(bytes(part.stat().st_size)),
    "unlisted": lambda part: part.with_name("_parts.json").write_text("{"),
}


@pytest.fixture(scope="module", params=["local", "spark"])
def engine(request):
    if request.param == "spark":
        pytest.importorskip("pyspark")
        if not shutil.which("java"):
            pytest.skip("needs Java")
    with (
        open_local_engine()
        if request.param == "local"
        else spark.open_spark_engine("local[1]") as engine
    ):
        yield engine


def test_a_stage_is_made_again_only_if_it_is_damaged(engine, tmp_path):
    made = []

    def make():
        made.append(True)
        return engine.distribute(pa.table({"n": range(30)}, NUMBERS), tasks=3)

    def is_remade(folder):
        made.clear()
        stage = StageCache(engine, folder).run("numbers", "", "key", NUMBERS, make)
        assert sorted(stage.data.collect()["n"].to_pylist()) == list(range(30))
        return bool(made)

    for scheme in [""] if isinstance(engine, LocalEngine) else ["", "file://"]:
        first = tmp_path / f"first{len(scheme)}"
        assert is_remade(f"{scheme}{first}")
        copy = shutil.copytree(first, f"{first}-copy", copy_function=shutil.copy)
        assert not is_remade(f"{scheme}{copy}")
        for name, damage in DAMAGES.items():
            if scheme and name == "overwritten":
                continue  # at a URI, the file system answers for the bytes
            damage(min(Path(copy).glob("*/*.parquet")))
            assert is_remade(f"{scheme}{copy}"), name


TWO_WORKERS = """
import os, sys, time
from pathlib import Path
from lmforge.engine.local import LocalEngine, Partition

def run(task):
    return LocalEngine(Path(), 2, 0).run(task, [Partition(1 << 30, list)] * 2)

for folder in ("first", "second"):
    os.chdir(Path(sys.argv[1], folder))
    print(*run(lambda *_: Path("name").read_text()), flush=True)
run(lambda *_: (print("working", flush=True), time.sleep(60)))
"""


def test_workers_follow_a_change_of_folder_and_end_when_their_parent_is_killed(tmp_path):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "name").write_text(name)
    command = [sys.executable, "-c", TWO_WORKERS, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as parent:
        printed = [parent.stdout.readline() for _ in range(3)]
        children = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert printed[:2] == ["first first\n", "second second\n"]
    assert len(children) >= 2
    deadline = time.monotonic() + 30
    while any(map(is_alive, children)):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
