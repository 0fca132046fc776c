from datetime import date, timedelta
from urllib.parse import quote_plus

import pytest

from lmforge.core.errors import UserError
from lmforge.pipeline.hygiene import REPEATED
from lmforge.pipeline.prepare import prepare
from tests.fixtures.samples import lines, queries, texts


@pytest.fixture
def corpus(stages, recipe):
    def make(rows, header="time\tuser\tquery", **keys):
        source = {"path": "log.tsv", "column": "query", **keys}
        return prepare(stages, recipe({"log.tsv": lines([header, *rows])}, sources={"log": source}))

    return make


def test_one_person_counts_once_a_day_in_held_out_days_too(corpus):
    rows = [f"2024-10-0{day} 09:{n:02}:00\tbot\t銅羅灣" for day in (1, 2, 3) for n in range(50)]
    rows += [f"2024-10-0{day} 10:00:00\tu{n}\t銅鑼灣" for day in (1, 2, 3) for n in range(2)]
    done = corpus(rows, test_days=1)
    assert texts(done.sources["log"]) == {"銅羅灣": 2, "銅鑼灣": 4}
    assert done.tests == {"log, held out": ["銅羅灣", "銅鑼灣", "銅鑼灣"]}
    assert done.sources["log"].stats.drops == {REPEATED: 147, "held out for test": 3}


def test_a_count_column_gives_one_person_no_more_say(corpus):
    rows = ["a\t天氣\t1000", "b\t天氣\t1", "\t天氣\t5"]
    log = corpus(rows, "uid\tquery\tn", count_column="n").sources["log"]
    assert texts(log) == {"天氣": 7}  # a blank user may be many people


def test_a_query_that_its_user_extends_within_seconds_is_dropped(corpus):
    typed = [
        (0, "Sta"),
        (0, "star"),
        (1, "star "),
        (3, "starbuc"),
        (3, "starbucks"),
        (4, "starbucks"),
    ]
    rows = [f"2024-10-01 09:00:{second:02}\ta\t{query}" for second, query in reversed(typed)]
    rows += ["2024-10-01 09:00:02\tb\tstar"]  # someone else meant it
    rows += ["2024-10-01 09:00:00\tc\t天氣", "2024-10-01 09:01:00\tc\t天氣預報"]  # a second thought
    rows += ["2024-10-01 23:59:59\td\t地", "2024-10-02 00:00:01\td\t地圖"]
    log = corpus(rows).sources["log"]
    assert texts(log) == dict.fromkeys(["starbucks", "star", "天氣", "天氣預報", "地圖"], 1)
    assert log.stats.drops == {"half-typed": 5, REPEATED: 1}


def test_hygiene_reaches_across_files_and_days(stages, recipe):
    files = {
        "logs/dt=2024-10-01/a.tsv": "time\tuser\tquery\n23:59:58\ta\t地\n09:00:00\tb\t天氣\n",
        "logs/dt=2024-10-01/b.tsv": "time\tuser\tquery\n10:00:00\tb\t天氣\n",
        "logs/dt=2024-10-02/a.tsv": "time\tuser\tquery\n00:00:01\ta\t地圖\n",
    }
    made = recipe(files, sources={"log": {"path": "logs", "column": "query"}})
    log = prepare(stages, made).sources["log"]
    assert texts(log) == {"天氣": 1, "地圖": 1}
    assert log.stats.drops == {"half-typed": 1, REPEATED: 1}


def test_columns_with_unusual_headings_can_be_named(corpus):
    rows = ["2024-10-01 09:00:00\ta\t地", *["2024-10-01 09:00:01\ta\t地圖"] * 2]
    log = corpus(rows, "when\twho\tquery", user_column="who", date_column="when").sources["log"]
    assert texts(log) == {"地圖": 1}


@pytest.mark.parametrize("dating", [{}, {"half_life_days": 1}, {"window_days": 2}])
def test_a_date_in_the_future_is_dropped_and_ages_nothing(corpus, dating):
    future = date.today() + timedelta(days=4000)
    log = corpus(["2024-10-01\ta\t天氣", f"{future}\tb\t地圖"], **dating).sources["log"]
    assert (texts(log), log.stats.drops) == ({"天氣": 1}, {"dated in the future": 1})


def test_a_folder_dated_in_the_future_does_not_move_the_window(stages, recipe):
    files = {"logs/dt=2024103109/a.txt": "天氣", "logs/dt=2138-01-01/a.txt": "地圖"}
    made = recipe(files, sources={"log": {"path": "logs", "window_days": 2}})
    assert texts(prepare(stages, made).sources["log"]) == {"天氣": 1}


def test_a_found_date_that_cannot_be_read_matters_only_if_dates_are_needed(corpus):
    rows = ["2024-10-01\ta\t天氣", "soon\tb\t地圖"]
    assert len(texts(corpus(rows).sources["log"])) == 2
    with pytest.raises(UserError, match=r"line 3: it has no date"):
        corpus(rows, window_days=9)


def test_an_encoded_log_holds_out_the_same_text_as_the_plain_one(corpus):
    plain = queries(1200, 0)
    results = [corpus(rows, "query", hold_out="auto") for rows in (plain, map(quote_plus, plain))]
    assert results[0].dev == results[1].dev
    assert texts(results[0].sources["log"]) == texts(results[1].sources["log"])


@pytest.mark.parametrize(("size", "held"), [(999, range(1)), (4000, range(150, 250))])
def test_auto_holds_out_what_the_recipe_lacks_if_the_log_can_spare_it(stages, recipe, size, held):
    files = {"log.txt": lines(queries(size, 0)), "dev.txt": "天氣"}
    sources = {"log": {"path": "log.txt", "hold_out": "auto"}}
    done = prepare(stages, recipe(files, sources=sources, evaluate={"dev": "dev.txt"}))
    assert done.dev == ["天氣"]
    assert len(done.tests.get("log, held out", [])) in held
