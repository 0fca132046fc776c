"""The local engine and real Spark give the same results, at any number of shards."""

import io
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lmforge import api
from lmforge.core.errors import InputError, UserError, option
from lmforge.engine.cache import StageCache, StageJob
from lmforge.engine.local import LocalEngine
from lmforge.engine.ops import make_table
from lmforge.engine.session import open_stage_cache
from lmforge.engine.spark import SHARD_TOKENS, open_spark_engine
from lmforge.engine.store import open_stage
from lmforge.io.files import find_files
from lmforge.io.stores import write_bytes
from lmforge.ngram.arpa.reader import read_arpa
from lmforge.ngram.estimation.estimate import estimate
from lmforge.ngram.mixing.interpolation import Interpolation
from lmforge.ngram.mixing.merge import merge_sources
from lmforge.ngram.sharding.model_shard import Shard
from lmforge.ngram.text.sentences import Sentences
from lmforge.pipeline.estimate import collect_source_shares
from lmforge.pipeline.prepare import prepare
from lmforge.pipeline.prune import collect_model
from lmforge.pipeline.runner import Pipeline
from lmforge.pipeline.text_table import TEXTS, compute_source_stats
from lmforge.pipeline.write_arpa import write_arpa_parts
from lmforge.recipe import parse_recipe, read_recipe
from tests.fixtures.samples import assert_same_model, lines, queries, texts

MESSY = ["天气 $20\t2", "맛집\t1", "a@example.com\t4", "ragged", "iPhone 15\t3", "香港天氣\t9000"]
FILES = {
    "logs/dt=2024-10-01/a.tsv": lines([*(f"{q}\t1" for q in queries(900, 1)), *MESSY]),
    "logs/dt=2024-10-02/b.tsv": lines(f"{q}\t{n % 3 + 1}" for n, q in enumerate(queries(900, 2))),
    "news.txt": "他們今天沒有上班。明天的天氣很好！香港的巴士有2層。\n"
    + "。".join(queries(300, 3)),
    "dev.txt": lines(queries(80, 4)),
}
SOURCES = {
    "log": {"path": "logs", "column": 1, "count_column": 2, "half_life_days": 3, "readings": 2},
    "news": {"path": "news.txt", "prose": True, "translate": True},
}


@pytest.fixture(scope="module")
def cluster(spark_installed, tmp_path_factory):
    """Two cores, and two attempts at each task."""
    with open_spark_engine("local[2,2]") as engine:
        engine.session.conf.set("spark.sql.shuffle.partitions", 3)
        yield StageCache(engine, str(tmp_path_factory.mktemp("work [1]")))


@pytest.fixture(params=["stages", "cluster"])
def engine(request):
    return request.getfixturevalue(request.param).engine


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")

    def make(public=False, **model):
        sources = SOURCES | {"log": SOURCES["log"] | {"public": public}}
        table = {"sources": sources, "model": model, "evaluate": {"dev": "dev.txt"}}
        return parse_recipe(table, "recipe.toml", folder)

    return make


def unpruned(pipeline):
    return collect_model(pipeline.stages, "it", pipeline.first_pass.mixture, None)


def read_parts(folder):
    joined = b"".join(path.read_bytes() for path in sorted(folder.glob("*/part-*")))
    return read_arpa(io.BytesIO(joined), "the parts")


@pytest.mark.filterwarnings("ignore:.*counts of counts")
@pytest.mark.parametrize("shards", [1, 40])
def test_the_local_engine_gives_the_mixture_of_whole_models(stages, sample, monkeypatch, shards):
    monkeypatch.setattr(LocalEngine, "shards_for", lambda *_: shards)
    pipeline = Pipeline(stages, sample(public=True), transcripts=())
    units, mixture = pipeline.first_pass.encoder, pipeline.first_pass.mixture
    dev, models = units.sentences(pipeline.corpus.dev), []
    for source in pipeline.corpus.sources.values():
        counts = np.rint(np.array([*texts(source).values()]) * 1e6)
        sentences = Sentences.of(map(units.tokens, texts(source)), units.vocabulary, counts)
        models.append(Shard(*estimate(sentences, 4, dev=dev)))
    assert bool(mixture.partitioner.sharing_shards) == (shards > 1)
    whole, shares = merge_sources(models, Interpolation(tuple(mixture.weights), mixture.power))
    assert mixture.power > 0
    assert_same_model(unpruned(pipeline), whole.model)
    collected = collect_source_shares(mixture, whole.model)
    for got, wanted in zip(collected, shares, strict=True):
        np.testing.assert_allclose(got, wanted.astype(int), atol=1)
    write_arpa_parts(
        pipeline.stages, pipeline.first_pass.mixture, parts := stages.folder + "/parts"
    )
    assert_same_model(read_parts(Path(parts)), unpruned(pipeline))


def test_spark_keeps_drops_and_translates_the_same_records(stages, cluster, sample):
    local, spark = (Pipeline(each, sample(), transcripts=()).corpus for each in (stages, cluster))
    assert local.sources["log"].stats.drops.total() == 3
    assert "佢哋今日冇返工" in texts(spark.sources["news"])
    assert (spark.dev, spark.normalizer) == (local.dev, local.normalizer)
    for name in SOURCES:
        assert spark.sources[name].stats == local.sources[name].stats
        assert texts(spark.sources[name]) == texts(local.sources[name])


def test_spark_uses_an_earlier_builds_readings_as_the_local_engine_does(stages, cluster, recipe):
    source = {"log": {"path": "logs", "readings": 2}}
    prepare(cluster, recipe({"logs/1.txt": "天气\niPhone 15\na@example.com"}, sources=source))
    made = recipe({"logs/2.txt": "iPhone 15\n$20"}, sources=source)
    local, spark = (prepare(each, made).sources["log"] for each in (stages, cluster))
    assert (texts(spark), spark.stats) == (texts(local), local.stats)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("smoothing", "shard_tokens"), [("tuned", 500), ("katz", 10**6)])
def test_spark_gives_the_same_mixed_and_pruned_model(
    stages, cluster, sample, tmp_path, smoothing, shard_tokens
):
    cluster.engine.session.conf.set(SHARD_TOKENS, shard_tokens)
    local, spark = (
        Pipeline(each, sample(smoothing=smoothing), transcripts=()) for each in (stages, cluster)
    )
    mixtures = [pipeline.first_pass.mixture for pipeline in (local, spark)]
    assert mixtures[1].weights == pytest.approx(mixtures[0].weights)
    assert bool(mixtures[1].partitioner.sharing_shards) == (smoothing == "tuned")

    size = len(mixtures[0].vocabulary) + 600
    pruned = list(map(partial(collect_model, size=size), (stages, cluster), "ab", mixtures))
    assert pruned[0].size == size
    assert_same_model(*pruned)
    if smoothing == "tuned":
        write_arpa_parts(spark.stages, spark.first_pass.mixture, f"file://{tmp_path}/parts")
        assert_same_model(read_parts(tmp_path / "parts"), unpruned(local))


def test_spark_refuses_as_the_local_engine_does(stages, cluster, recipe):
    files = {"logs/a.tsv": "天氣\t1\n", "logs/b.tsv": "地圖\t1\n新聞\t很多\n"}
    made = recipe(files, sources={"log": {"path": "logs", "column": 1, "count_column": 2}})
    messages = set()
    for each in (stages, cluster):
        with pytest.raises(UserError, match=r"b\.tsv, line 2: '很多' is not a count") as refusal:
            Pipeline(each, made, transcripts=()).first_pass.prune(None)
        messages.add(str(refusal.value))
    assert len(messages) == 1


def test_an_error_comes_back_from_an_executor_with_its_fields(cluster):
    def refuse(rows):
        raise InputError("lmforge refused: 00. check " + option("format"), "a.csv", 3)

    rows = cluster.engine.distribute(make_table(TEXTS, [("train", "天氣", 1, 1)]))
    with pytest.raises(InputError) as raised:
        rows.map_batches(refuse, TEXTS).collect()
    assert (raised.value.path, raised.value.line, raised.value.option) == ("a.csv", 3, "format")


def test_a_text_function_is_a_udf(cluster, tmp_path):
    from pyspark.sql.functions import udf

    (tmp_path / "said.tsv").write_text("HSBC\t匯豐\n", "utf-8")
    normalize = udf(api.TextNormalizer(exceptions=tmp_path / "said.tsv"))
    (tmp_path / "said.tsv").unlink()
    rows = [("HSBC $20",), ("a@example.com",), (None,)]
    log = cluster.engine.session.createDataFrame(rows, "query string").coalesce(1)
    spoken = log.select(normalize("query"), udf(api.tokenize_text)(normalize("query"))).collect()
    assert [tuple(row) for row in spoken] == [("匯豐二十蚊", "匯 豐 二 十 蚊"), *[(None, None)] * 2]
    in_batches = log.select(api.TextNormalizer().map_column("query")).collect()
    assert [row[0] for row in in_batches] == [api.normalize_text("HSBC $20"), None, None]


def test_a_table_or_query_gives_what_its_file_gives(stages, cluster, recipe):
    times = [f"2024-10-0{1 + n % 3} 23:30:00" for n in range(60)]
    rows = list(zip(times, range(60), [*queries(59, 1), None], strict=True))
    session = cluster.engine.session
    session.conf.set("spark.sql.session.timeZone", "America/Vancouver")

    def read(cache, files=(), **source):
        source = {"column": "query", "date_column": "time", "test_days": 1} | source
        log = prepare(cache, recipe(dict(files), sources={"log": source})).sources["log"]
        return texts(log), log.private, log.log[0].daily_records, log.stage.key

    def make_view(rows):
        frame = session.createDataFrame(pa.table(list(zip(*rows, strict=True)), ["t", "u", "q"]))
        named = frame.selectExpr("timestamp(t) AS time", "u AS user_id", "q AS query")
        named.createOrReplaceTempView("searches")

    make_view(rows)
    table = lines(["time\tuser_id\tquery", *(f"{t}\t{u}\t{q or ''}" for t, u, q in rows)])
    from_table = read(cluster, table="searches")
    assert from_table[:3] == read(stages, {"log.tsv": table}, path="log.tsv")[:3]
    assert read(cluster, sql="SELECT * FROM searches;") == from_table
    before = cluster.engine.query("TABLE searches").fingerprint
    make_view(rows[1:])
    assert cluster.engine.query("TABLE searches").fingerprint != before
    for sql in ("SELECT * FROM absent", "DROP VIEW searches"):
        with pytest.raises(InputError, match=r"^sources\.log: Spark cannot run this query: .*$"):
            read(cluster, sql=sql)
    with pytest.raises(InputError, match=r"^sources\.log: there is no column 'text'"):
        read(cluster, table="searches", column="text")
    with pytest.raises(InputError, match="only Spark can read a table"):
        read(stages, table="searches")


def test_the_users_session_is_left_running_and_no_broadcast_is_left(cluster, tmp_path):
    session = cluster.engine.session
    with open_stage_cache(session, tmp_path) as stages:
        assert len(stages.engine.distribute(pa.table({"n": [1, 2]}), 2).collect()) == 2
        assert list(tmp_path.glob("*/*"))
    assert not list(tmp_path.iterdir())
    assert session.range(1).count() == 1


def test_drop_counts_stay_exact_when_tasks_are_retried(cluster, sample, tmp_path):
    def fail_once(rows):
        from pyspark import TaskContext

        yield rows
        if TaskContext.get().attemptNumber() == 0:
            (tmp_path / "failed").touch()
            raise OSError("a lost executor")

    log = Pipeline(cluster, sample(), transcripts=()).corpus.sources["log"]
    assert compute_source_stats(log.stage.data.map_batches(fail_once, TEXTS)) == log.stats
    assert (tmp_path / "failed").exists()


def test_local_spark_listens_only_on_loopback(cluster):
    cluster.engine.distribute(make_table(TEXTS, [("train", "a", 1, 1)])).collect()
    sockets = (each for child in psutil.Process().children() for each in child.net_connections())
    hosts = {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
    assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1"}


def counts_in(folder):
    """Reads the job's Parquet as docs/spark.md describes it."""
    [counts], [ids] = folder.glob("counts-*"), folder.glob("word-ids-*")
    words = dict(zip(*pq.read_table(ids).to_pydict().values(), strict=True))
    totals = {}
    for block in pq.read_table(counts).to_pylist():
        ngrams = np.frombuffer(block["ids"], "<i4").reshape(-1, 4).tolist()
        for ngram, count in zip(ngrams, np.frombuffer(block["tallies"], "<i8")[::2], strict=True):
            key = " ".join(words[word] for word in ngram)
            totals[key] = totals.get(key, 0) + count
    return totals


def test_a_submitted_job_counts_as_the_local_engine_does(spark_installed, stages, s3, tmp_path):
    recipe = f"{s3}/recipe.toml"
    write_bytes(f"{s3}/news.txt", "他們今天沒有上班。有2個人。\n".encode() * 3)
    write_bytes(
        recipe,
        b'[sources.news]\npath = "news.txt"\nprose = true\ntranslate = true\n'
        b'[model]\nsmoothing = "katz"\n[rescoring]\nunits = []\n',
    )
    job = Path(__file__).parents[2] / "jobs/count.py"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["spark-submit", "--master", "local[2]", job, recipe, "--work", tmp_path / "spark"],
        env=os.environ | {"PATH": path, "SPARK_LOCAL_IP": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    local = replace(stages, folder=str(tmp_path / "local"))
    assert Pipeline(local, read_recipe(Path(recipe)), transcripts=()).model("char").counts
    assert counts_in(tmp_path / "spark") == counts_in(tmp_path / "local")
    assert counts_in(tmp_path / "spark")["佢 哋 今 日"] == 3_000_000


@pytest.mark.parametrize(("lacking", "message"), [("pyspark", r"\[spark\]"), ("java", "Java 17")])
def test_spark_says_what_to_install(monkeypatch, lacking, message):
    if lacking == "pyspark":
        monkeypatch.setitem(sys.modules, "pyspark", None)
        monkeypatch.delitem(sys.modules, "pyspark.sql", raising=False)
    else:
        pytest.importorskip("pyspark")
        monkeypatch.setenv("PATH", "")
        monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(UserError, match=message), open_spark_engine("local"):
        pass


def test_templates_mix_alike_in_shards_on_spark(stages, cluster, recipe, monkeypatch):
    files = FILES | {"patterns.txt": "由{place}[點]去{place}\n", "places.txt": "香港\n沙田第一城\n"}
    sources = {
        "news": {"path": "news.txt", "prose": True},
        "routes": {"templates": "patterns.txt", "slots": {"place": "places.txt"}},
    }
    parsed = recipe(files, sources=sources, evaluate={"dev": "dev.txt"})
    monkeypatch.setattr(type(cluster.engine), "shards_for", lambda *_: 3)
    local, spark = (Pipeline(each, parsed, transcripts=()) for each in (stages, cluster))
    assert_same_model(unpruned(spark), unpruned(local))


NUMBERS = pa.schema({"n": pa.int64()})
DAMAGES = {
    "missing": Path.unlink,
    "cut short": lambda part: part.write_bytes(part.read_bytes()[:-20]),
    "overwritten": lambda part: part.write_bytes(bytes(part.stat().st_size)),
    "unlisted": lambda part: part.parent.with_name("_parts.json").write_text("{"),
}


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

    for scheme in ["", "file://"] if isinstance(engine, LocalEngine) else [""]:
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
