import shutil

import pytest

from lmforge.core.han import split_mixed_tokens
from tests.asr.building import QUERIES, built


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("base")
    (folder / "log.txt").write_text("\n".join(QUERIES * 3), encoding="utf-8")
    # Without the thirty thousand characters that have a reading, each graph is made at once.
    words = sorted({token for query in QUERIES for token in split_mixed_tokens(query)})
    (folder / "words.txt").write_text("\n".join(words), encoding="utf-8")
    return built(
        folder,
        '[sources.log]\npath = "log.txt"\npublic = true\n[model]\nvocabulary = "words.txt"\n',
    )


@pytest.fixture
def build(base, tmp_path):
    return shutil.copytree(base, tmp_path / "build")
