import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from lmforge import api

TEXTS = ["$20 飯盒", "他们今天没有上班", "", "陳生 9123 0000", "銀行 ATM", "맛집", "燊記", "..."]
JOBS = {
    "normalize": (api.normalize_text, api.normalize),
    "translate": (api.translate_text, lambda paths: (each.text for each in api.translate(paths))),
    "tokenize": (api.tokenize_text, api.tokenize),
    "pronounce": (api.pronounce_text, api.pronounce),
}


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log.txt").write_text("\n".join(TEXTS), "utf-8")
    return tmp_path / "log.txt"


@pytest.mark.parametrize("job", JOBS)
def test_a_string_gives_what_its_line_of_a_file_does(log, job):
    of_string, of_files = JOBS[job]
    assert [of_string(text) or "" for text in TEXTS] == list(of_files([log]))
    assert list(of_files(str(log))) == list(of_files([log]))
    assert [of_string(text) for text in (None, " ", float("nan"))] == [None] * 3


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("given", [["銀行"], "銀行", ["很長" * 500]])
def test_text_in_place_of_a_path_is_told_what_to_call(job, given):
    with pytest.raises(api.InputError, match=f"no such file.* api.{job}_text"):
        getattr(api, job)(given)


def test_a_list_in_place_of_a_string_is_told_what_to_call():
    with pytest.raises(TypeError, match="`map`"):
        api.normalize_text(["銀行"])
    with pytest.raises(TypeError, match="list of strings"):
        api.TextNormalizer().map("銀行")


def test_dropped_strings_give_none_and_are_counted():
    drops = api.Drops()
    spoken = api.TextNormalizer().map(["$20 飯盒", "陳生 9123 0000", None, ""], drops)
    assert spoken == ["二十蚊飯盒", None, None, None]
    assert drops == {"mobile number": 1, "missing value": 1, "blank": 1}


@pytest.mark.parametrize(
    ("make", "content", "expected"),
    [
        (lambda path: api.TextNormalizer(exceptions=path), "燊記\t新記", "新記"),
        (lambda path: api.TextTokenizer("word", words=path), "燊記\t9", "燊記"),
        (lambda path: api.TextPronouncer(lexicon=path), "燊記\tsam1 gei3", "燊/sam1 記/gei3"),
    ],
    ids=["exceptions", "words", "lexicon"],
)
def test_a_pickle_is_small_and_needs_no_file(tmp_path, make, content, expected):
    path = tmp_path / "mine.tsv"
    path.write_text(content, "utf-8")
    function = make(path)
    path.unlink()
    assert function("燊記") == expected
    pickled = pickle.dumps(function)
    assert len(pickled) < 2000
    assert pickle.loads(pickled)("燊記") == expected


def test_threads_may_share_a_function():
    texts = [f"他们在{number}號沒有上班" for number in range(100)]
    functions = [api.TextNormalizer(), api.TextTranslator(), api.TextPronouncer()]
    for function in [*functions, api.TextTokenizer("word")]:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(function, texts)) == function.map(texts)


@pytest.mark.parametrize("dtype", ["object", "string"])
def test_a_pandas_column_keeps_its_missing_values(dtype):
    pandas = pytest.importorskip("pandas")
    column = pandas.Series(["$20 飯盒", None, "맛집"], dtype=dtype)
    assert column.map(api.normalize_text).tolist() == ["二十蚊飯盒", None, None]
