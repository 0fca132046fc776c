"""The command shares a build among forks, and the API does not. Both must give the same."""

from contextlib import nullcontext

import joblib
import pytest

from lmforge.api import _build
from lmforge.core import forks
from lmforge.core.digests import digest_parts
from lmforge.engine import workers
from lmforge.engine.local import LocalEngine
from lmforge.io.stores import open_file_system
from lmforge.recipe import parse_recipe
from tests.fixtures.samples import EVALUATE, FILES, SOURCES


def test_forks_change_neither_the_build_nor_the_stages_that_are_kept(
    tmp_path, monkeypatch, three_cores
):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    recipe = parse_recipe({"sources": SOURCES, "evaluate": EVALUATE}, "recipe.toml", tmp_path)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    monkeypatch.setattr(workers, "MIN_FORK_BYTES", 0)

    def build(name):
        shown = []
        work = tmp_path / f"{name}-work"

        def progress(step):
            shown.append(step)
            return nullcontext()

        report = _build.build(recipe, tmp_path / name, work=work, progress=progress)
        [kept] = work.glob("recipe-*.json")
        digests = digest_parts(tmp_path / name)
        stable = {part: digest for part, digest in digests.items() if "report." not in part}
        return set(shown), (stable, report["sources"], set(report["seconds"]), kept.read_bytes())

    shown_with_forks, forked = build("forked")
    forks.forbid_forks()
    shown_alone, alone = build("alone")
    assert forked == alone
    assert "Counting word n-grams" in shown_alone - shown_with_forks


@pytest.mark.parametrize(
    ("workers", "tokens", "has_room"), [(1, 10, False), (2, 10_000, True), (2, 3_000_000, False)]
)
def test_a_fork_needs_memory_beside_the_workers(tmp_path, workers, tokens, has_room):
    assert LocalEngine(tmp_path, workers, 1 << 29).has_room_for_fork(tokens) is has_room


def test_a_process_that_has_opened_a_store_forks_no_more(tmp_path, three_cores):
    open_file_system(str(tmp_path))
    assert forks.can_fork()
    open_file_system(tmp_path.as_uri())
    assert not forks.can_fork()
