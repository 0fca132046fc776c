import gzip
import json

import pytest

from lmforge.api._score import score
from lmforge.core.errors import UserError


@pytest.fixture
def scored(tmp_path):
    def run(reference, hypothesis, **options):
        for name, text in (("ref", reference), ("hyp", hypothesis)):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return score(tmp_path / "ref", tmp_path / "hyp", **options)

    return run


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [
        ("頭髮發黃，食麵", "头发 发黄 食面"),
        ("喺屋企裏面", "喺屋企裡面"),
        ("部Printer壞咗！", "▁部 PRINTER 壞 咗 [noise] <sil>"),
        ("3號風球", "三 號 風 球"),
        ("go to the Peak", "GO TO THE PEAK"),
        ("打去 91234567", "打去９１２３４５６７"),
        ("こんにちは 香港", "こんにちは香港"),
    ],
)
def test_script_case_spacing_and_numerals_are_no_errors(scored, reference, hypothesis):
    figures = scored(f"u {reference}\n", f"u {hypothesis}\n")
    assert figures["tokens"] > 1
    assert figures["error_rate"] == 0


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("兩百蚊", "200蚊"),
        ("二百蚊", "$200"),
        ("兩百蚊", "二百蚊"),
        ("廿三號", "23號"),
        ("廿三號", "二十三號"),
        ("二〇二四年", "二零二四年"),
        ("二○二四年", "2024年"),
        ("兩千零二十四年", "2024年"),
        ("三點三十分", "3:30"),
        ("三點半", "3:30"),
        ("打九一二三四五六七", "打9123 4567"),
        ("三點三十", "3:30"),
        ("3點30分", "3:30"),
        ("九百六十八號巴士", "968號巴士"),
        ("百五蚊", "150蚊"),
        ("一萬五人", "15000人"),
        ("買iphone fifteen", "買iPhone 15"),
        ("搭twenty one號", "搭21號"),
        ("十二月廿五號三點三十分使咗兩百蚊買兩個", "12月25號3:30使咗200蚊買2個"),
        ("廿三號使咗兩百蚊，" * 300, "23號使咗200蚊，" * 300),
    ],
    ids=lambda text: text[:12],
)
def test_any_reading_of_a_number_is_right_on_either_side(scored, one, other):
    assert scored(f"u {one}\n", f"u {other}\n")["error_rate"] == 0
    assert scored(f"u {other}\n", f"u {one}\n")["error_rate"] == 0


def test_mandarin_numbers_have_their_own_readings(scored):
    reference = "a 打幺二零\nb 两点一刻\nc 两百块\n"
    assert scored(reference, "a 打120\nb 2:15\nc 200块\n", locale="cmn-CN")["error_rate"] == 0


@pytest.mark.parametrize(
    ("reference", "hypothesis", "tokens", "error_rate"),
    [
        ("兩百蚊", "300蚊", 3, 33.33),
        ("廿三號", "24號", 3, 33.33),
        ("23號", "廿四號", 4, 25),
        ("兩個", "二個", 2, 50),
        ("一百零五蚊", "150蚊", 5, 20),
        ("一百五蚊", "105蚊", 4, 25),
        ("有1000000人", "有人", 5, 60),
    ],
)
def test_another_number_is_an_error(scored, reference, hypothesis, tokens, error_rate):
    figures = scored(f"u {reference}\n", f"u {hypothesis}\n")
    assert (figures["tokens"], figures["error_rate"]) == (tokens, error_rate)


def test_the_baseline_and_each_of_an_nbest_list_may_read_a_number_in_its_own_way(scored, tmp_path):
    (tmp_path / "old").write_text("u 二十三號\n", encoding="utf-8")
    figures = scored("u 23號\n", "u-1 廿三好\nu-2 二十三號\n", baseline=tmp_path / "old")
    assert (figures["substitutions"], figures["oracle_error_rate"]) == (1, 0)
    assert figures["against_baseline"]["difference"] == figures["error_rate"]


def test_the_wrong_traditional_character_is_an_error(scored):
    assert scored("u 香港皇后大道\n", "u 香港皇後大道\n")["substitutions"] == 1


def test_text_longer_than_any_query_is_scored_whole(scored):
    text = "今日天氣好好" * 2000
    figures = scored(f"u {text}\n", f"u {text[:-3]}\n")
    assert (figures["tokens"], figures["deletions"], figures["substitutions"]) == (12000, 3, 0)


def test_files_as_windows_saves_them_and_in_any_order_score_the_same(scored):
    clean = scored("a 香港\nb 天氣\n", "a 香講\nb\n")
    assert scored("b\t天氣\r\n\r\na  香港".encode("utf-16"), "\ufeffb \r\na 香講\r\n") == clean
    assert (clean["substitutions"], clean["deletions"], clean["missing"]) == (1, 2, 0)


def test_a_missing_hypothesis_counts_as_deleted_and_is_named(scored):
    with pytest.warns(UserWarning, match="such as b, have no hypothesis"):
        figures = scored("a 香港\nb 天氣\n", "a 香港\n")
    assert (figures["error_rate"], figures["missing"]) == (50, 1)


def test_numbered_ids_are_an_nbest_list_unless_the_references_have_them(scored):
    figures = scored("a 香港\nb-2 天\n", "a-10 香港\na-2\t香講\t0.9000\nb-2 天\n")
    assert (figures["substitutions"], figures["insertions"]) == (1, 0)
    assert figures["oracle_error_rate"] == 0


@pytest.mark.parametrize(
    ("reference", "hypothesis", "message"),
    [
        ("a 香港\na 天氣\n", "a 香港\n", "ref, line 2: the id a is used twice"),
        ("a 香港\n", "香港\n", "hyp: none of its ids"),
        ("a ？\n", "a 香港\n", "ref: it has no words"),
        ("", "", "ref: it has no words"),
    ],
)
def test_files_that_cannot_be_paired_are_refused(scored, reference, hypothesis, message):
    with pytest.raises(UserError, match=message):
        scored(reference, hypothesis)


def test_the_command_gives_webscore_and_a_paired_difference(lmforge, tmp_path):
    files = {
        "ref": "a 香港天文台\nb 九龍巴士\n",
        "new": "a 香港天文台\nb 狗籠\n",
        "old": "a 大學\nb 狗籠\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    documents = "1\t香港天文台\t報天氣\n2\t九龙巴士\t一间公司\n"
    (tmp_path / "docs.tsv.gz").write_bytes(gzip.compress(documents.encode()))
    arguments = "score", "ref", "new", "--documents", "docs.tsv.gz", "--baseline", "old"
    figures = json.loads(lmforge(*arguments, "--json", cwd=tmp_path).stdout)
    assert (figures["webscore"]["at"]["1"], figures["webscore"]["searched"]) == (50, 2)
    assert figures["against_baseline"]["difference"] == -55.56
    report = lmforge(*arguments, cwd=tmp_path).stdout
    assert "mixed error rate 44.44%" in report
    assert "WebScore at 1 50.00%" in report


def test_documents_may_have_a_broken_character_but_not_the_wrong_encoding(scored, tmp_path):
    path = tmp_path / "documents.txt"
    path.write_text("香港天文台\ufffd\n" + "九龍巴士\n" * 20, encoding="utf-8")
    assert scored("u 天文台", "u 天文", documents=path)["webscore"]["at"]["1"] == 100
    path.write_text("香港天文台\n九龍巴士\n", encoding="big5")
    with pytest.raises(UserError, match="not utf-8"):
        scored("u 天文台", "u 天文", documents=path)
