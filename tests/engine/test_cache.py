"""The stage cache: what its keys cover, and what becomes of a damaged stage."""

import os
import re
import shutil
import subprocess
import sys
import time
import zlib
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pyarrow as pa
import pytest

import lmforge
from lmforge.core.errors import UserError
from lmforge.engine import spark
from lmforge.engine.cache import StageCache, StageJob
from lmforge.engine.keys import list_dependencies, make_stage_key
from lmforge.engine.local import LocalEngine, open_local_engine
from lmforge.engine.ops import hash_strings
from lmforge.engine.retention import retain_stages
from lmforge.engine.store import open_stage
from lmforge.io.files import find_files


@pytest.mark.parametrize(
    ("module", "needed", "needless"),
    [
        (
            "pipeline.normalize",
            ["grammars/cantonese.py", "normalize/data/domains.npz", "rules/cantonese.rules"],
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
    "overwritten": lambda part: part.write_bytes(bytes(part.stat().st_size)),
    "unlisted": lambda part: part.parent.with_name("_parts.json").write_text("{"),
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
        [part, *_] = Path(copy).glob("*/*/*.parquet")
        shutil.copy(part, part.with_stem("left by a task that was retried"))
        assert not is_remade(f"{scheme}{copy}")
        for name, damage in DAMAGES.items():
            if scheme and name == "overwritten":
                continue  # at a URI, the file system answers for the bytes
            [manifest] = Path(copy).glob("*/_parts.json")
            damage(min(Path(open_stage(str(manifest.parent)).location).glob("part-*")))
            assert is_remade(f"{scheme}{copy}"), name


def test_stages_made_side_by_side_are_each_kept_though_another_fails(engine, tmp_path):
    def run(**makers):
        jobs = {key: StageJob(make, 0, in_python=False) for key, make in makers.items()}
        parts = StageCache(engine, str(tmp_path)).run_each("day", "", jobs, NUMBERS)
        return sorted(engine.read(parts, NUMBERS).collect()["n"].to_pylist())

    one, two = (partial(list, [pa.table({"n": [n]}, NUMBERS)]) for n in (1, 2))
    refuse = partial(find_files, [tmp_path / "absent"])
    with pytest.raises(UserError, match="no such file"):
        run(a=one, b=refuse)
    assert run(a=one, empty=list) == [1]
    assert run(a=refuse, b=two, empty=refuse) == [1, 2]
    assert {stage.stat().st_mode & 0o777 for stage in tmp_path.iterdir()} == {0o700}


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
