"""What a build learns of its log's written forms, and the commands that use it."""

import re
import tarfile
from pathlib import Path

import opencc
import pytest

from lmforge import api
from lmforge.builds.folder import BuildDir
from lmforge.core.han import split_mixed_tokens
from lmforge.core.locale import YUE_HK
from lmforge.decode.alignment import WordTiming
from lmforge.denormalize.denormalizer import Denormalizer
from lmforge.metrics.webscore import Bm25Index, compute_webscore
from tests.asr.building import built
from tests.denormalize.test_grammar import read_cases

# Each query, and the people who typed it.
LOG = {
    "iPhone 15 價錢": "abcd",
    "iphone15價錢": "efg",
    "iPhone 14": "abc",
    "7-Eleven 優惠": "abc",
    "滙豐 分行": "abc",
    "三號風球": "abc",
    "六合彩": "abc",
    "960 巴士": "abc",
    "HKTVmall 退貨": "a",
    "HKTVmall 電話": "b",
    "HKTVmall coupon": "c",
    "沙丘2": "abc",
    "黑豹2": "abc",
    "流浪地球2": "abc",
    "https://www.openrice.com/hk": "abc",
    "HKTVMALL": "h",
    "ZorBlax77 密室": "hhhhhh",
    "QuuxCorp": "hi",
    "FooBar9 91234567": "abcdef",
}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    rows = [f"{user}\t{query}" for query, users in LOG.items() for user in users]
    (folder / "log.tsv").write_text("\n".join(["user_id\tquery", *rows]), encoding="utf-8")
    (folder / "names.txt").write_text("K11 MUSEA\n二十四橋", encoding="utf-8")
    spoken = api.TextNormalizer().map(["960巴士 三號風球 滙豐分行 K11 MUSEA 二十四橋"])
    (folder / "words.txt").write_text("\n".join(set(split_mixed_tokens(*spoken))), encoding="utf-8")
    recipe = '[sources.log]\npath = "log.tsv"\ncolumn = "query"\n[sources.new]\nnames = "names.txt"'
    return built(folder, f'{recipe}\n[model]\nvocabulary = "words.txt"\n[rescoring]\nunits = []\n')


@pytest.mark.parametrize(
    ("spoken", "written"),
    [
        ("iphone十五價錢", "iPhone 15 價錢"),  # the commonest form of a whole query
        ("iphone fifteen二手", "iPhone 15二手"),  # another reading
        ("iphone十七", "iPhone 17"),  # a known word beside a new number
        ("附近seven eleven", "附近7-Eleven"),
        ("匯豐股價", "滙豐股價"),
        ("匯率", "匯率"),
        ("聽日三號風球", "聽日三號風球"),
        ("三號開學", "3號開學"),
        ("h k t v mall送貨", "HKTVmall送貨"),  # three people, in three queries
        ("魷魚遊戲二", "魷魚遊戲2"),
        ("九六零巴士，魷魚遊戲二。", "960 巴士，魷魚遊戲2。"),
        ("星期二", "星期二"),
        ("九六零一巴士", "9601巴士"),  # no phrase takes part of a number
        ("w w w dot open rice dot com", "www.openrice.com"),
        ("去k eleven musea", "去K11 MUSEA"),
        ("二十四橋", "二十四橋"),
    ],
)
def test_the_log_decides(build, spoken, written):
    assert api.TextDenormalizer(build=build)(spoken) == written


def test_no_file_has_a_form_that_too_few_typed(build):
    contents = b"".join(path.read_bytes() for path in build.rglob("*") if path.is_file())
    assert b"HKTVmall" in contents
    assert b"HKTVMALL" not in contents
    for secret in (b"zorblax", b"quux", b"foobar", "密室".encode(), "退貨".encode()):
        assert secret not in contents.lower()


def test_the_command(lmforge, build):
    done = lmforge("denormalize", "--build", build, stdin="\ufeff匯豐\r\n\n十二個八\n")
    assert done.stdout == "滙豐\n\n$12.8\n"


def test_options_that_contradict_the_build_are_refused(build, tmp_path):
    with pytest.raises(api.UserError, match="for yue-HK; drop `locale`"):
        api.TextDenormalizer("cmn-CN", build=build)
    with pytest.raises(api.UserError, match="drop `additions`"):
        api.TextDenormalizer(build=build, additions=tmp_path)


def test_a_released_build_has_the_grammar_alone(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "builds/released/build.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert api.TextDenormalizer(build=tmp_path / "build")("二十蚊飯盒") == "$20飯盒"


def test_decoding_gives_written_form_if_asked(build, tmp_path):
    path = tmp_path / "said.txt"
    path.write_text("gau2 luk6 ling4 baa1 si2")
    assert next(api.decode_syllables(build, [path])).text == "九六零巴士"
    assert next(api.decode_syllables(build, [path], written=True)).text == "960 巴士"


def test_correcting_gives_written_form_and_keeps_ids(build, tmp_path):
    path = tmp_path / "heard.txt"
    path.write_text("二十 九六零去二十四喬，十二蚊", encoding="utf-8")
    [found] = api.correct(build, [path], ids=True, written=True)
    assert found.text == "二十 960去二十四橋，$12"
    assert [found.text[change.start : change.end] for change in found.changes] == ["橋"]


def test_a_transcript_merges_hypotheses_and_timings(build):
    hypotheses = [api.Hypothesis("廿蚊", 0.5, 1.0), api.Hypothesis("二十蚊", 0.25, 2.0)]
    said = ["搭", "九", "六", "零", "買", "iphone", "十", "五"]
    words = [WordTiming(word, second, second + 1) for second, word in enumerate(said)]
    written = api.Transcript("a", hypotheses, words=words).denormalize(BuildDir(build).denormalizer)
    assert written.hypotheses == [("$20", 0.75, 1.0)]
    expected = [("搭", 0, 1), ("960", 1, 4), ("買", 4, 5), ("iPhone", 5, 6.5), ("15", 6.5, 8)]
    assert written.words == expected


def test_webscore_searches_with_the_written_form():
    documents = ["968 巴士路線", "960 巴士路線"]
    said, heard = ["九六零巴士"], ["九六八巴士"]
    as_spoken = Bm25Index(documents, said + heard)
    as_written = Bm25Index(documents, said + heard, Denormalizer(YUE_HK))
    assert compute_webscore(as_spoken, said, heard).at["1"] == 100
    assert compute_webscore(as_written, said, heard).at["1"] == 0


def test_the_export_runs_in_sherpa_onnx_on_either_script_and_any_text(build, tmp_path):
    kaldifst = pytest.importorskip("kaldifst")
    api.export(build, tmp_path / "itn", "sherpa-itn", script="simplified")
    write = kaldifst.TextNormalizer(str(tmp_path / "itn/itn.fst"))
    # OpenFst's own search must agree with ours, wherever the log has no say.
    simplify = opencc.OpenCC("t2s").convert
    logged = re.compile("iphone|seven eleven")
    cases = [case for case in read_cases(YUE_HK) if not logged.search(case[0])]
    cases += [(simplify(spoken), simplify(written)) for spoken, written in cases]
    assert [(spoken, write(spoken)) for spoken, _ in cases] == cases
    assert write("H K T V MALL的IPHONE十五汇丰") == "HKTVmall的iPhone 15汇丰"
    for text in ("", " ", "맛집 😀 𠮶 [ok] \\ \x1f\t\n", "<|zh|>3.5% naïve don't", "幾" * 50):
        assert write(text) == text
