"""Secrets that are planted in a log reach no output, on either engine."""

import random

import pytest

from lmforge import api
from lmforge.asr.eval_sets import EvalSets
from lmforge.builds.folder import SCALES, BuildDir
from lmforge.builds.scales import read_scales, read_scales_file, write_scales
from lmforge.core.errors import ArtifactError
from lmforge.engine.cache import StageCache
from lmforge.engine.local import LocalEngine, open_local_engine
from lmforge.engine.spark import SHARD_TOKENS
from lmforge.export.targets import TARGETS
from lmforge.io.stores import list_folder, write_bytes
from lmforge.pipeline.runner import Pipeline
from lmforge.recipe import parse_recipe
from lmforge.workflows.build import build
from tests.fixtures.samples import QUICK, assert_same_model, lines, queries
from tools.spark_cluster import run_connect_server

RARE = "嶠靄鎧澄燊綺瀅翹璟楓曦縈顥霈熹焯穎琛嵐鏗蕎皓晞昕鋒韜菁懿"
SHARED_NAME, SHARED_WORD = "鑫淼", "zorblax"


def planted_log(seed):
    """Return a log's rows, and the secret names, words and users in it."""
    rng = random.Random(seed)
    rows = [(rng.randrange(1, 29), f"u{rng.randrange(300)}", q) for q in queries(1500, seed)]
    characters = rng.sample(RARE, len(RARE))
    names = ["".join(pair) for pair in zip(characters[::2], characters[1::2], strict=True)]
    words = ["".join(rng.choices(["ba", "di", "fo", "ku", "ma", "po", "ti"], k=5)) for _ in names]
    users = []
    for number, (name, word) in enumerate(zip(names, words, strict=True)):
        first, second = (f"customer{number}{side}" for side in "ab")
        users += (first, second)
        secret = f"{name} {word}"
        match number % 7:
            case 0:  # once
                typed = [(3, first, f"{secret} 診所")]
            case 1:  # daily, in the held-out days too
                typed = [(day, first, f"的 {secret}") for day in range(1, 29)]
            case 2:  # by one person, in many variants
                typed = [(day, first, f"{secret} {q}") for day, q in enumerate(queries(20, 0), 1)]
            case 3:  # by two people
                typed = [(day, who, secret) for day in range(1, 29) for who in (first, second)]
            case 4:  # by many, but always beside a phone number
                typed = [(n, f"u{n}", f"{secret} {'的' * n} 91234567") for n in range(1, 15)]
            case 5:  # by many, but blocked
                typed = [(n, f"u{n}", f"{secret} 禁語{'的' * n}") for n in range(1, 15)]
            case _:  # by someone who is not signed in
                typed = [(day, "", f"{secret} {'的' * day}") for day in range(1, 29)]
        rows += typed
    # No two of these queries are the same, but three people typed their shared part.
    shared = f"{SHARED_NAME} {SHARED_WORD}"
    rows += [(5, f"u{n}", f"{q} {shared}") for n, q in enumerate(["香港", "旺角", "機場"])]
    rng.shuffle(rows)
    table = [
        f"2024-10-{day:02} {n % 24:02}:{n % 60:02}:00\t{user}\t{query}"
        for n, (day, user, query) in enumerate(rows)
    ]
    return ["time\tuser_id\tquery", *table], names, words, users


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    log, *secrets = planted_log(seed=7)
    (folder / "log.tsv").write_text(lines(log), encoding="utf-8")
    (folder / "blocked.txt").write_text("禁語", encoding="utf-8")
    # Test text is as private as the log that it comes from.
    (folder / "test.txt").write_text(lines([*queries(20, 1), *secrets[1]]), encoding="utf-8")
    # One name has almost no weight until the build strengthens it, and one loses to a query.
    (folder / "names.txt").write_text("啟德\t1000\n香江天下\t0.001\n旺閣\n", encoding="utf-8")
    source = {"path": "log.tsv", "column": "query", "blocklist": "blocked.txt"}
    table = {
        "sources": {"log": source | {"dev_days": 2, "test_days": 2}, "new": {"names": "names.txt"}},
        "model": {"subword_size": 100},
        "rescoring": {"units": ["subword"]},
        "evaluate": {"test": "test.txt", "decode": 100},
        "report": {"min_count": 1},
    }
    return folder, parse_recipe(table, "recipe.toml", folder), secrets


@pytest.fixture(scope="module")
def local_build(planted):
    folder, recipe, _ = planted
    with pytest.MonkeyPatch.context() as patch, open_local_engine() as engine:
        patch.setattr(LocalEngine, "shards_for", lambda *_: 5)
        build(
            Pipeline(StageCache(engine, str(folder / "work")), recipe, transcripts=()),
            EvalSets.from_recipe(recipe),
            folder / "local",
        )
    return folder / "local"


@pytest.fixture(scope="module")
def spark_build(planted, spark_installed, object_store, tmp_path_factory):
    """From S3 to S3, through Spark Connect."""
    folder, recipe, _ = planted
    write_bytes(f"{object_store}/planted/十月 log.tsv", (folder / "log.tsv").read_bytes())
    table = recipe.model_dump()
    table["sources"]["log"]["path"] = [f"{object_store}/planted"]
    output = f"{object_store}/planted 模型"
    settings = f"{SHARD_TOKENS}=500", "spark.sql.shuffle.partitions=2"
    with run_connect_server(tmp_path_factory.mktemp("connect"), "local[2]", *settings) as address:
        api.build(parse_recipe(table, "a"), output, spark=address, work=f"{object_store}/work")
    assert len(list_folder(output)) == 2  # the manifest and one version, which is searched whole
    return output


def ngram_texts(model):
    orders = range(1, model.order + 1)
    return {model.ngram_text(ngram).replace(" ", "") for n in orders for ngram in model.ngrams(n)}


@pytest.mark.parametrize("made", ["local_build", "spark_build"])
def test_no_secret_is_in_any_file_of_a_build_or_export(request, planted, made, tmp_path):
    folder = request.getfixturevalue(made)
    names, words, users = planted[2]
    # The engines' models are the same, so Spark's build is exported only once.
    for target in TARGETS if made == "local_build" else ["kaldi"]:
        options = {"wenet": {"phones": "syllable"}, "hotwords": {"limit": 100_000}}
        api.export(folder, tmp_path / target, target, **options.get(target, {}))
    opened = BuildDir(folder)
    files = [path for root in (opened.path, tmp_path) for path in root.rglob("*") if path.is_file()]
    contents = b"".join(path.read_bytes() for path in files)
    models = [opened.model(), *(rescorer.model for rescorer in opened.rescorers())]
    ngrams = "\n".join(text for model in models for text in ngram_texts(model))

    for secret in (*names, *words, *users):
        assert secret.encode() not in contents
        assert secret not in ngrams
    assert SHARED_NAME + SHARED_WORD in ngrams
    assert SHARED_WORD in opened.lexicon().readings


def test_both_engines_withhold_the_same(local_build, spark_build):
    local, spark = BuildDir(local_build), BuildDir(spark_build)
    assert_same_model(spark.model(), local.model())
    assert spark.denormalizer.forms == local.denormalizer.forms
    source = local.report()["sources"]["log"]
    assert spark.report()["sources"]["log"] == source
    assert source["withheld"]["words"] == 10
    assert spark.report()["names"] == local.report()["names"]
    assert local.report()["names"]["strengthened"]


def test_tuning_a_build_in_a_store_changes_it_there(spark_build):
    first, second = BuildDir(spark_build), BuildDir(spark_build)
    scales = read_scales(first, "syllables")
    write_scales(first, "another", scales)
    assert BuildDir(spark_build).path != first.path
    assert read_scales_file(BuildDir(spark_build).file(SCALES))["another"] == scales
    with pytest.raises(ArtifactError, match="rebuilt while in use"):
        write_scales(second, "a third", scales)


@pytest.mark.parametrize("public", [False, True])
def test_without_users_occurrences_count_and_public_text_is_kept_whole(stages, recipe, public):
    log = ["嶠靄 tibomaf"] * 2 + ["鎧澄 pomkadu"] * 2 + ["去鎧澄 pomkadu", "penguin", "\U0002c000"]
    source = {"path": "log.txt", "public": public}
    model = Pipeline(
        stages, recipe({"log.txt": lines(log)}, sources={"log": source}, **QUICK), transcripts=()
    ).first_pass.prune(None)
    listed = ngram_texts(model)
    assert {"鎧澄pomkadu", "penguin"} <= listed  # three occurrences, and a word of the dictionary
    for rare in ("嶠靄", "tibomaf", "去鎧", "penguin</s>", "\U0002c000"):
        assert (rare in listed) == public


def test_a_segmenters_new_word_needs_support_too(stages, recipe):
    log = ["陳嶠靄醫生", "王鎧澄先生", "李燊綺小姐", "愛滋病"]
    made = recipe(
        {"log.txt": lines(log)}, sources={"log": {"path": "log.txt"}}, model={"units": "word"}
    )
    words = Pipeline(stages, made, transcripts=()).first_pass.encoder.vocabulary.ordinary_words
    assert {word for word in words if len(word) > 1} == {"醫生", "先生", "小姐", "愛滋病"}
