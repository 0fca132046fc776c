"""The stage cache: what its keys cover, and what becomes of a damaged stage."""

import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import lmforge
from lmforge import ngram
from lmforge.core.errors import UserError
from lmforge.pipeline import spark
from lmforge.pipeline.stages import stage_key


def test_a_key_covers_packages_given_as_objects_or_by_name():
    assert stage_key([ngram], 1) == stage_key(["ngram"], 1)
    keys = [stage_key([], 1), stage_key([], 2), stage_key([ngram], 1), stage_key(["ngram.mix"], 1)]
    assert len(set(keys)) == len(keys)


@pytest.mark.parametrize("name", ["absent", "moved"])
def test_a_key_that_names_no_package_is_an_error(name, tmp_path, monkeypatch):
    (tmp_path / "moved/__pycache__").mkdir(parents=True)
    monkeypatch.setattr(lmforge, "__path__", [*lmforge.__path__, str(tmp_path)])
    with pytest.raises(ModuleNotFoundError, match=f"lmforge.{name}"):
        stage_key([name])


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
