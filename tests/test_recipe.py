import random

import pytest

from lmforge.core.errors import UserError
from lmforge.recipe import read_recipe
from tests.fixtures.samples import RECIPES

LOG = '[sources.log]\npath = "log.txt"\n'


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "recipe.toml").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_recipe(tmp_path / "recipe.toml")

    return read


def test_paths_are_relative_to_the_recipe(read, tmp_path):
    recipe = read(LOG + '[evaluate]\ntest = "../test.txt"\ndev = "s3://logs/dev.txt"')
    assert recipe.sources["log"].path == [str(tmp_path / "log.txt")]
    assert recipe.evaluate.test["test"].path == [str(tmp_path.parent / "test.txt")]
    assert recipe.evaluate.dev.path == ["s3://logs/dev.txt"]


def test_a_path_from_the_environment_is_relative_to_the_working_folder(read, monkeypatch, tmp_path):
    monkeypatch.setenv("LOGS", "logs")
    monkeypatch.chdir(tmp_path.parent)
    recipe = read(LOG.replace("log.txt", "${LOGS}/a.txt"))
    assert recipe.sources["log"].path == [str(tmp_path.parent / "logs/a.txt")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_saved_by_notepad_is_the_same_recipe(read, encoding):
    assert read(LOG.replace("\n", "\r\n").encode(encoding)) == read(LOG)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LOG + 'colum = "query"', "sources.log: there is no key 'colum'; the nearest is 'column'"),
        (LOG + "[modle]", "no key 'modle'; the nearest is 'model'"),
        (LOG + "[model]\norder = 0", "model: the order must be from 1"),
        (LOG + '[model]\nsize = "2M"', "model.size: this should be a valid integer"),
        (LOG + '[model]\nunits = "letters"', "model.units: this should be 'char', 'word' or"),
        (LOG + "column = 1.5", "sources.log.column: this should be"),
        (LOG + "min_users = 5", "min_users needs a user_column"),
        (
            LOG + 'arpa = "a.arpa"',
            "give one of path, table, sql, corpus, arpa, names and templates",
        ),
        (LOG + 'weight = 1\n[sources.b]\npath = "b"', "leave nothing"),
        (LOG + "[evaluate]\ndev = { column = 1 }", "evaluate.dev: give a path"),
        ('[sources.a]\narpa = "a"\ntranslate = true', "translate does not apply to arpa"),
        ('[sources.a]\npath = "${NO_SUCH_FOLDER}/a"', "set the environment variable NO_SUCH"),
        ('locale = "zh-TW"\n' + LOG, "locale: there is no locale 'zh-TW'"),
        ('locale = "yue-HK"', "sources: this is missing"),
        (LOG + "prose = yes", r"not valid TOML: .*line 3"),
    ],
)
def test_a_mistake_is_refused_with_its_key(read, text, message):
    with pytest.raises(UserError, match=f"recipe.toml: .*{message}"):
        read(text)


def test_the_shipped_recipes_are_valid(monkeypatch):
    monkeypatch.setenv("LMFORGE_DATA", "data")
    recipes = {path.stem: read_recipe(path) for path in RECIPES.glob("*.toml")}
    assert recipes["hk"].model.size == 2_000_000
    assert recipes["demo"].evaluate.exclude_from_training


def test_a_damaged_recipe_is_read_or_refused_but_never_crashes(read):
    rng, text = random.Random(0), (RECIPES / "demo.toml").read_text(encoding="utf-8")
    values = [
        "0",
        "-1",
        "nan",
        "1e99",
        '""',
        '"\\u0000"',
        '"~nobody_/a"',
        "[]",
        "[1]",
        "{}",
        "true",
    ]
    refused = 0
    for _ in range(1500):
        rows = text.splitlines()
        at = rng.randrange(len(rows))
        cut = rng.randrange(len(rows[at]) + 1)
        changed = f"{rows[at].partition('=')[0]}= {rng.choice(values)}"
        rows[at] = rng.choice([changed, rows[at][:cut], rows[at][cut:], rng.choice(rows)])
        try:
            read("\n".join(rows))
        except UserError:
            refused += 1
    assert 500 < refused < 1500
