import os
from contextlib import contextmanager
from dataclasses import replace

import pytest

from lmforge.core.errors import UserError
from lmforge.normalize.normalizer import Normalizer
from lmforge.pipeline import parse
from lmforge.pipeline.hygiene import REPEATED
from lmforge.pipeline.prepare import prepare
from lmforge.recipe import read_recipe
from tests.fixtures.samples import RECIPES, lines, queries, texts

COUNTED = {"path": "log.tsv", "column": 1, "count_column": 2}
DAYS = lines(f"{query}\t2024-10-{day:02}" for day, query in enumerate("甲乙丙丁戊己", 1))


def prepared_log(stages, recipe, text, **source):
    name = source.setdefault("path", "log.txt")
    return prepare(stages, recipe({name: text}, sources={"log": source})).sources["log"]


def test_records_in_are_those_kept_and_those_dropped(stages, recipe):
    rows = ["天氣\t3", "天气\t2", "天氣\t1", "맛집\t9", "a@example.com\t1", "ragged", "$20\t1"]
    log = prepared_log(stages, recipe, lines(rows), **COUNTED)
    assert texts(log) == {"天氣": 6, "二十蚊": 1}
    assert (log.stats.kept, log.stats.distinct) == (4, 2)
    assert sorted(log.stats.drops.values()) == [1, 1, 1]


def test_one_bad_sentence_of_prose_costs_only_itself(stages, recipe):
    log = prepared_log(stages, recipe, "今日落雨。請打 9123 0000 搵我。聽日好天！", prose=True)
    assert texts(log) == {"今日落雨": 1, "聽日好天": 1}
    assert (log.stats.kept, log.stats.drops.total()) == (2, 1)


def test_a_source_marked_translate_becomes_cantonese(stages, recipe):
    log = prepared_log(stages, recipe, "他們今天沒有上班。\n" * 2, prose=True, translate=True)
    assert texts(log) == {"佢哋今日冇返工": 2}
    assert set(log.stats.notes.values()) == {2}


def test_readings_share_a_querys_count_exactly(stages, recipe):
    log = prepared_log(stages, recipe, "iPhone 15\t7", readings=3, **COUNTED)
    assert {"iphone十五", "iphone fifteen"} <= texts(log).keys()
    assert (log.stats.occurrences["train"], log.stats.kept) == (7, 1)


def test_a_blocklist_holds_in_any_script_or_case_but_not_inside_a_word(stages, recipe):
    files = {"block.txt": "赌场\nSEX\n64\n", "log.txt": "澳門賭場\nSex 片\nsussex\n事件 64\n天氣\n"}
    source = {"path": "log.txt", "blocklist": "block.txt"}
    log = prepare(stages, recipe(files, sources={"log": source})).sources["log"]
    assert (texts(log).keys(), log.stats.drops) == ({"sussex", "天氣"}, {"blocklist": 3})


def test_min_count_applies_to_a_querys_total(stages, recipe):
    log = prepared_log(stages, recipe, "天氣\t2\n秘密\t2\n天氣\t1\n", min_count=3, **COUNTED)
    assert (texts(log), log.stats.drops) == ({"天氣": 3}, {"below min_count": 1})


def test_min_users_counts_each_known_user_once(stages, recipe):
    rows = ["q\tuser", "天氣\ta", "天氣\tb", "秘密\ta", "秘密\ta", "秘密\t"]
    options = {"path": "log.tsv", "column": "q", "user_column": "user", "min_users": 2}
    log = prepared_log(stages, recipe, lines(rows), **options)
    assert (texts(log), log.stats.drops) == ({"天氣": 2}, {"below min_users": 2, REPEATED: 1})


DATING = {"window_days": 5, "half_life_days": 1, "dev_days": 1, "test_days": 1}


@pytest.mark.parametrize("partitioned", [False, True])
def test_the_last_days_are_held_out_and_older_ones_fade(stages, recipe, partitioned):
    if partitioned:
        files = {f"logs/dt={row[2:]}/part.txt": row[0] for row in DAYS.splitlines()}
        source = {"path": "logs"}
    else:
        files, source = {"log.tsv": DAYS}, {"path": "log.tsv", "column": 1, "date_column": 2}
    corpus = prepare(stages, recipe(files, sources={"log": source | DATING}))
    assert texts(corpus.sources["log"]) == {"丁": 1, "丙": 0.5, "乙": 0.25}
    assert (corpus.dev, corpus.tests) == (["戊"], {"log, held out": ["己"]})


def test_dates_that_are_missing_are_asked_for(stages, recipe):
    with pytest.raises(UserError, match="give a date_column"):
        prepared_log(stages, recipe, "天氣", window_days=3)


def test_holding_out_moves_a_share_and_loses_nothing(stages, recipe):
    log = prepared_log(stages, recipe, lines(queries(4000, 0)), hold_out=0.1)
    shares = log.stats.occurrences
    assert sum(shares.values()) == log.stats.kept + log.stats.drops.total() == 4000
    assert 340 < shares["dev"] < 460
    assert 340 < shares["test"] < 460


def test_a_source_with_nothing_left_is_refused_with_the_reasons(stages, recipe):
    with pytest.raises(UserError, match=r"log has no text left to use \(dropped 1 below min_count"):
        prepared_log(stages, recipe, "天氣", min_count=2)


def test_a_private_word_does_not_reach_the_builds_url_words(stages, recipe):
    log = "zorblax shop\nzorblax 價錢\nbuy zorblax\nhunterpass\nhunterpass\nhunterpass\n"
    corpus = prepare(stages, recipe({"log.txt": log}, sources={"log": {"path": "log.txt"}}))
    assert [word for word, _ in corpus.normalizer.url_words] == ["zorblax"]


def test_a_stage_is_redone_only_when_its_input_or_options_change(stages, recipe, tmp_path):
    pipeline = []

    @contextmanager
    def progress(description):
        pipeline.append(description)
        yield

    def run(**options):
        pipeline.clear()
        sources = {"a": {"path": "a.txt", "prose": True}, "b": {"path": "b.txt", **options}}
        return prepare(replace(stages, shown=progress), recipe({}, sources=sources))

    (tmp_path / "a.txt").write_text("天氣", encoding="utf-8")
    (log := tmp_path / "b.txt").write_text("地圖", encoding="utf-8")
    run()
    assert len(pipeline) == 7
    run()
    assert pipeline == []
    run(readings=2)
    assert pipeline == ["Normalising b", "Merging the sentences of b"]
    before = log.stat()
    log.write_text("新聞", encoding="utf-8")
    os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))  # as cp -p leaves it
    assert texts(run().sources["b"]) == {"新聞": 1}
    assert pipeline[:3] == ["Reading b", "Merging the records of b", "Normalising b"]


def test_no_test_sentence_is_in_the_demos_training_text(stages):
    corpus = prepare(stages, read_recipe(RECIPES / "demo.toml"))
    held_out = set(corpus.dev).union(*corpus.tests.values())
    assert len(held_out) == 80
    for source in corpus.sources.values():
        assert not held_out & texts(source).keys()


def test_dev_and_test_sentences_can_be_kept_out_however_they_are_written(stages, recipe):
    files = {"log.txt": "天气\n天氣！\n地圖\n新聞\n", "dev.txt": "地圖", "test.txt": "天氣"}
    evaluate = {"dev": "dev.txt", "test": "test.txt", "exclude_from_training": True}
    made = recipe(files, sources={"log": {"path": "log.txt"}}, evaluate=evaluate)
    log = prepare(stages, made).sources["log"]
    assert (texts(log), log.stats.drops) == ({"新聞": 1}, {"in the dev or test text": 3})


def test_the_transcripts_of_speech_sets_can_be_kept_out_too(recipe, stages):
    files = {"log.txt": "聽朝食乜\n我有兩個\n天氣\n聽朝食乜, 我有2個\n"}
    made = recipe(
        files, sources={"log": {"path": "log.txt"}}, evaluate={"exclude_from_training": True}
    )
    assert texts(prepare(stages, made, ["听朝食乜？我有2個。"]).sources["log"]) == {"天氣": 1}


def test_a_new_day_is_read_and_normalised_alone_and_gives_what_a_first_build_does(
    stages, recipe, tmp_path, monkeypatch
):
    days = {
        1: ["a\t天气", "a\t2個人", "b\t2個人", "a\tzorblaxshop.com", "b\tzorblaxshop.com"],
        2: ["b\t天气", "a\t只有一個人"],
        3: [
            "a\t只有一個人",
            *(f"{u}\tzorblax {q}" for u in "abc" for q in ("價錢", "地址", "好唔好")),
        ],
    }
    options = {"column": "q", "user_column": "user", "min_users": 2, "half_life_days": 1}

    def add_day(day):
        files = {f"logs/dt=2024-10-0{day}/a.tsv": lines(["user\tq", *days[day]])}
        return recipe(files, sources={"log": {"path": "logs", "readings": 2, **options}})

    add_day(1)
    assert texts(prepare(stages, add_day(2)).sources["log"])["天氣"] == 1.5
    made = add_day(3)
    fresh = prepare(replace(stages, folder=str(tmp_path / "fresh")), made)

    read = []
    said = []
    read_file = parse.read_file
    written_each = Normalizer.written_each
    monkeypatch.setattr(
        parse,
        "_read_records",
        lambda s, f: read.append(f.day) or read_file(f.name, s.options, True),
    )
    monkeypatch.setattr(
        Normalizer, "written_each", lambda n, q: said.extend(q) or written_each(n, q)
    )
    daily = prepare(stages, made)

    log = daily.sources["log"]
    assert (texts(log), log.stats) == (texts(fresh.sources["log"]), fresh.sources["log"].stats)
    assert (texts(log)["天氣"], log.stats.drops) == (0.75, {"below min_users": 2})
    assert any(text.startswith("zorblax shop") for text in texts(log))
    assert [day - read[0] for day in read] == [0, 2]  # the first file's opening is always checked
    # The address is read again, as the log has just taught one of its words.
    assert sorted(said) == ["zorblax 價錢", "zorblax 地址", "zorblax 好唔好", "zorblaxshop.com"]
