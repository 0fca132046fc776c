import pytest

from lmforge.pipeline.local import local_engine
from lmforge.pipeline.recipe import parse_recipe
from lmforge.pipeline.stages import Stages


@pytest.fixture
def stages(tmp_path):
    with local_engine() as engine:
        yield Stages(engine, str(tmp_path / "work"))


@pytest.fixture
def recipe(tmp_path):
    """Writes the files, and parses the recipe as if it stood beside them."""

    def make(files, **table):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return parse_recipe(table, "recipe.toml", tmp_path)

    return make
