"""The stage cache: what its keys cover, and what becomes of a damaged stage."""

import os
import re
import shutil
import subprocess
import sys
import time
import zlib
from pathlib import Path
from unittest.mock import Mock

import psutil
import pyarrow as pa
import pytest

import lmforge
from lmforge.core.errors import UserError
from lmforge.engine import spark
from lmforge.engine.cache import StageCache
from lmforge.engine.keys import list_dependencies, make_stage_key
from lmforge.engine.local import LocalEngine
from lmforge.engine.ops import hash_strings
from lmforge.engine.retention import retain_stages


@pytest.mark.parametrize(
    ("module", "needed", "needless"),
    [
        (
            "pipeline.normalize",
            ["grammars/cantonese.py", "normalize/data/domains.npz.zst", "rules/cantonese.rules"],
            ["pipeline/estimate.py", "report/measure.py"],
        ),
        ("pipeline.count", ["ngram/counting/trie.py"], ["pipeline/prune.py", "graph/lg.py"]),
    ],
)
def test_a_key_covers_the_code_and_tables_that_a_stage_can_run(module, needed, needless):
    package = Path(lmforge.__file__).parent
    files = set(list_dependencies(f"lmforge.{module}"))
    assert files >= {package / name for name in needed}
    assert files.isdisjoint(package / name for name in needless)


def test_a_key_covers_every_module_that_python_imports_for_it():
    script = "import sys, lmforge.pipeline.lm; print(*map(repr, sys.modules.values()), sep='\\n')"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    loaded = re.findall(r"'lmforge.* from '(.*)'", printed)
    modules = {Path(path) for path in loaded if not path.endswith("__init__.py")}
    assert len(modules) > 50
    assert modules <= set(list_dependencies("lmforge.pipeline.lm"))


def test_a_key_that_names_no_module_is_an_error():
    with pytest.raises(ModuleNotFoundError, match=r"lmforge\.absent"):
        make_stage_key("lmforge.absent")


def test_strings_hash_as_crc32_in_any_slice_or_chunk():
    strings = ["", "天氣", "a", "x" * 300, "\0"]
    chunked = pa.chunked_array([pa.array(strings)[1:], pa.array([], pa.string()), [""]])
    assert list(hash_strings(chunked)) == [zlib.crc32(s.encode()) for s in [*strings[1:], ""]]


def engine_with_executor(folder):
    """Stands in for a Spark engine whose one executor imports lmforge from `folder`."""
    cloudpickle = pytest.importorskip("pyspark.cloudpickle")
    script = "import pickle, sys; print(next(pickle.load(sys.stdin.buffer)(0))[0][0])"

    def run(function, _):
        task = cloudpickle.dumps(function)
        result = subprocess.check_output([sys.executable, "-c", script], input=task, cwd=folder)
        return Mock(toArrow=lambda: pa.table({"digest": [result.decode().strip()]}))

    return Mock(**{"session.range.return_value.mapInArrow": run})


def test_executors_must_have_every_file_as_the_driver_has_it(tmp_path):
    caches = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(Path(lmforge.__file__).parent, tmp_path / "lmforge", ignore=caches)
    engine = engine_with_executor(tmp_path)
    spark._check_executors(engine)
    for package in ("translate", "core", "grammars"):
        path = copy / package / "__init__.py"
        original = path.read_bytes()
        path.write_bytes(original + b"# edited\n")
        with pytest.raises(UserError, match="another version"):
            spark._check_executors(engine)
        path.write_bytes(original)


NUMBERS = pa.schema({"n": pa.int64()})


def test_a_build_deletes_the_stages_that_it_replaces_and_no_others(stages):
    def build(recipe, keys, error=None):
        cache = StageCache(stages.engine, stages.folder)
        with retain_stages(cache.folder, recipe, cache.used):
            for key in keys:
                cache.cached_value("stage", key, list)
            if error:
                raise error
        return "".join(sorted(path.name[-1] for path in Path(cache.folder).glob("stage-*")))

    stages.cached_value("stage", "x", list)  # as a job leaves one for another program
    assert build("daily", "abc") == "abcx"
    assert build("other", "b") == "abcx"
    with pytest.raises(UserError):
        build("daily", "d", UserError("a bad row"))
    assert build("other", "b") == "abcdx"
    assert build("daily", "ce") == "bcex"
    for listing in Path(stages.folder).glob("recipe-*"):
        os.utime(listing, (0, 0))
    assert build("daily", "ce") == "cex"


def test_a_shuffle_leaves_the_disk_when_nothing_can_read_it(stages):
    rows = stages.engine.distribute(pa.table({"n": [1, 1]}, NUMBERS)).sum_by_key("n")
    assert len(rows.collect()) == len(list(stages.engine.scratch.iterdir())) == 1
    del rows
    assert not list(stages.engine.scratch.iterdir())


@pytest.mark.parametrize("in_python", [False, True])
def test_only_large_work_in_python_leaves_this_process(tmp_path, in_python):
    engine = LocalEngine(tmp_path, workers=2, memory=1 << 30)
    offset = engine.broadcast(7)

    def find_processes(size):
        tasks = engine.distribute(pa.table({"n": [1, 2]}, NUMBERS), 2, size).map_batches(
            lambda _: [pa.table({"n": [os.getpid() + offset.value]})], NUMBERS, in_python=in_python
        )
        return {n - 7 for n in tasks.collect()["n"].to_pylist()}

    assert find_processes(1000) == {os.getpid()}
    assert (os.getpid() not in find_processes(1 << 30)) == in_python


TWO_WORKERS = """
import os, sys, time
from pathlib import Path
from lmforge.engine.workers import Partition, run_tasks

def run(task):
    return run_tasks(task, [Partition(1 << 30, list, in_python=True)] * 2, 2)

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
