import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from lmforge.core.errors import UserError
from lmforge.core.locale import YUE_HK
from lmforge.lexicon.phrases import read_names
from lmforge.metrics.webscore import read_documents
from lmforge.ngram.text.vocabulary import read_vocabulary
from lmforge.normalize.blocklist import read_blocklist
from lmforge.normalize.normalizer import Normalizer, read_exceptions
from lmforge.normalize.word_list import read_words


@pytest.fixture(scope="module")
def normalizer():
    return Normalizer(YUE_HK)


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return save


@pytest.fixture
def boosts(save, normalizer):
    def boosts(name, content):
        names = read_names(save(name, content), "utf-8", normalizer)
        return {phrase.spoken: phrase.boost for phrase in names.phrases}

    return boosts


def as_workbook(rows):
    with xlsxwriter.Workbook(file := io.BytesIO()) as workbook:
        sheet = workbook.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return file.getvalue()


def as_parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


OBJECTS = [{"name": "燊記", "weight": 5}, {"name": "啟德體育園", "weight": 3.5}]
NAMES = {
    "tabs.txt": "# October\n燊記\t5\n啟德體育園\t3.5\n",
    "total.csv": "name,boost\n燊記,５\n啟德體育園,3.5\nTotal,8.5\n",
    "commas.txt": "燊記,5\n啟德體育園，3.5\n",
    "hotwords.txt": "燊 記 :5\n啟德體育園 :3.5\n",
    "header.tsv": "name\tweight\n燊記\t5\n啟德體育園\t3.5\n",
    "header.txt": "id,Weight,Name\n1,5,燊記\n2,3.5,啟德體育園\n",
    "title.csv": "New names;\r\n;\r\n名稱;權重\r\n燊記;5\r\n啟德體育園;3.5\r\n".encode("utf-16"),
    "names.json": json.dumps(OBJECTS, indent=2),
    "names.jsonl": "\n".join(map(json.dumps, OBJECTS)),
    "names.parquet": as_parquet(OBJECTS),
    "names.xlsx": as_workbook([["name", "boost"], ["燊記", 5], ["啟德體育園", 3.5]]),
    "bare.xlsx": as_workbook([["燊記", 5], ["啟德體育園", 3.5]]),
}


@pytest.mark.parametrize("name", NAMES)
def test_a_list_of_names_reads_alike_in_every_form(boosts, name):
    assert boosts(name, NAMES[name]) == {"燊記": 5, "啟德體育園": 3.5}


@pytest.mark.parametrize("row", ["燊記\tsan1 gei3\t5", "燊記,5,san1 gei3", "燊記, san1 gei3, 5"])
def test_a_name_may_have_a_boost_and_a_reading(save, normalizer, row):
    names = read_names(save("names.txt", row), "utf-8", normalizer)
    assert names.phrases == (("燊記", "燊記", 5),)
    assert [entry.phones for entry in names.entries] == [("san1", "gei3")]


@pytest.mark.parametrize("name", ["西九龍, 博物館道", "啟德 (北)", "大富翁1,000", "iPhone 15"])
def test_a_names_own_commas_and_numbers_are_kept(boosts, normalizer, name):
    assert boosts("names.txt", name) == {normalizer.spoken(name): 1}


@pytest.mark.parametrize("header", ["", "中文名稱\t英文名稱\n"])
def test_a_bilingual_list_gives_both_names(boosts, header):
    found = boosts("names.tsv", f"{header}中環\tCentral\n九龍塘\tKowloon Tong\n")
    assert found == {"中環": 1, "central": 1, "九龍塘": 1, "kowloon tong": 1}


def test_a_field_that_comes_late_in_json_is_read(boosts):
    rows = [{"name": "中環"}] * 300 + [{"name": "燊記", "boost": 5}]
    assert boosts("names.json", json.dumps(rows)) == {"中環": 1, "燊記": 5}


@pytest.mark.parametrize(
    "content",
    [
        "十月新店：\n燊記\n啟德體育園",
        "New names\n燊記\n啟德體育園",
        "十月新店名單\n\n燊記\n啟德體育園",
        "十月新店\n\n燊記\t1\n啟德體育園\t1",
        "十月新店名單\n燊記,1\n啟德體育園,1",
    ],
)
def test_a_title_with_no_header_is_not_a_name(boosts, content):
    with pytest.warns(UserWarning, match="line 1: .* skipped as a title"):
        assert boosts("names.txt", content) == {"燊記": 1, "啟德體育園": 1}


@pytest.mark.parametrize(
    "content",
    [
        "KFC\n\n燊記\n啟德",
        "KFC\n燊記\t5\n啟德\t3",
        "KFC\n# boosted\n燊記\t5\n啟德\t3",
        "中環,2\n\n燊記,5\n啟德,3",
        "舒特拉的名單\n燊記\n啟德",
        "Total\nShell\nEsso",
    ],
)
def test_a_first_name_is_not_a_title(boosts, content):
    assert len(boosts("names.txt", content)) == 3


@pytest.mark.parametrize(
    "content",
    [
        "```\n香港\n天氣\n```\n",
        "```tsv\nword\tcount\n香港\t40\n天氣\t2\n```\n",
        "香港\t40\n天氣\t2\nTotal\t42\n",
        "總計 42\n香港 40\n天氣 2\n",
        "word,count\n香港,400\n天氣,20\nGrand total,421\n",
        "香港\n天氣\nTotal 2\n",
        "香港\n天氣\nTotal: 2 words\n",
        "香港\n天氣\n總數：2\n",
    ],
)
def test_totals_and_fences_are_not_words(save, content):
    path = save("words.txt", content)
    assert set(read_words(path, YUE_HK)) == {"香港", "天氣"}
    assert set(read_vocabulary(path).ordinary_words) == {"香港", "天氣"}


@pytest.mark.parametrize(
    "content",
    ["a\nb\ntotal", "a 9\nb 5\ntotal 2", "<eps> 0\na 1\nb 2\ntotal 3", "a A\nb B\ntotal T OW"],
)
def test_a_vocabulary_keeps_the_word_total(save, content):
    assert set(read_vocabulary(save("words.txt", content)).ordinary_words) == {"a", "b", "total"}


def test_every_bad_name_is_named(boosts):
    rows = ["燊記\t0", "啟德", "啟德\tkai dak", *["中環\t5000"] * 10]
    with pytest.raises(UserError, match=r"line 1: '0' .* Line 3: .*no tone.* lines 12, 13$"):
        boosts("names.tsv", "\n".join(rows))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("block.txt", "# gambling\n賭場\nsex\n"),
        ("block.csv", "id,term\n1,賭場\n2,sex\n"),
        ("block.txt", "id,term\n1,賭場\n2,sex\n"),
        ("block.csv", "1,賭場\n2,sex\n"),
        ("block.tsv", "category\tKeyword\ngambling\t賭場\nadult\tsex\n"),
        ("block.json", '["賭場", "sex"]'),
    ],
)
def test_a_blocklist_holds_its_terms_alone(save, normalizer, name, content):
    assert read_blocklist(save(name, content), normalizer).terms == (("sex",), ("賭", "場"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("block.txt", "\n# none yet\n", "no terms"),
        ("block.csv", "id,term\n", "no terms"),
        ("block.csv", "id,banned\n1,賭場\n", "line 1: .*head the terms' column `term`"),
        ("block.txt", "賭場,賭博,sex\n", "a term on each line"),
        ("block.csv", "id,term\n1,賭場,賭博\n", "line 2: this row does not fit"),
        ("block.jsonl", '{"banned": "賭場"}\n', "no column `term` among 1 'banned'"),
        ("block.txt", "sex\nbet\n賭場\n".encode("big5"), "line 3: this is not utf-8"),
    ],
)
def test_a_blocklist_that_cannot_be_placed_is_refused(save, normalizer, name, content, message):
    with pytest.raises(UserError, match=message):
        read_blocklist(save(name, content), normalizer)


@pytest.mark.parametrize("header", ["", "word\tcount\n", "word count\n", "項目\t數量\n"])
def test_word_lists_may_have_a_header_repeats_tags_and_no_counts(save, header):
    rows = "香港\t2\n香港;1.5\n天气 7 n\n卡拉OK\n冇用\t0\nApple Store 300 nz\n打邊爐 v\n燒賣 4 food"
    expected = {"香港": 3.5, "天氣": 7, "卡拉ok": 1, "apple store": 300, "打邊爐": 1, "燒賣": 4}
    assert read_words(save("words.txt", header + rows), YUE_HK) == expected


def test_a_word_list_has_counts_as_a_log_does(save):
    path = save("words.csv", 'word,count\n香港,"1,200"\n天氣,7\nTotal,"1,207"\n')
    assert read_words(path, YUE_HK) == {"香港": 1200, "天氣": 7}
    with pytest.raises(UserError, match=r"line 2: the count 1\.200 is ambiguous"):
        read_words(save("words.csv", "word,count\n香港,1.200\n"), YUE_HK)


@pytest.mark.parametrize("word", ["天氣", "kpop"])
@pytest.mark.parametrize("count", ["many", "-1", "nan", "inf", "5,00"])
def test_a_bad_count_is_refused_with_its_line(save, word, count):
    with pytest.raises(UserError, match=r"words\.tsv, line 2: .* is not a count"):
        read_words(save("words.tsv", f"香港\t2\n{word}\t{count}\n"), YUE_HK)


@pytest.mark.parametrize(
    "content",
    ["word\n香港\n", "word\tW ER D\n香港\thoeng1 gong2\n", "id,word\n1,word\n2,香港\n"],
)
def test_a_vocabulary_keeps_the_word_word(save, content):
    assert set(read_vocabulary(save("words.txt", content)).ordinary_words) == {"word", "香港"}


@pytest.mark.parametrize(
    "content", ["HSBC,滙豐\n", "# banks\nnote,Spoken,Written\nbank,滙豐,HSBC\n"]
)
def test_exceptions_are_two_columns_or_named_ones(save, content):
    assert read_exceptions(save("mine.csv", content)) == (("HSBC", "滙豐"),)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("documents.txt", "香港 一個城市\n"),
        ("documents.tsv", "7\t香港\t一個城市\n"),
        ("documents.csv", 'url,text,title\nx.hk,"一個城市",香港\n'),
        ("documents.jsonl", '{"_id": "7", "title": "香港", "text": "一個城市"}\n'),
    ],
)
def test_documents_are_their_titles_and_text(save, name, content):
    assert list(read_documents(save(name, content), YUE_HK)) == ["香港 一個城市"]
