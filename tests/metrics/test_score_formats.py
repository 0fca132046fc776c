"""Every form of references and hypotheses gives the figures of Kaldi-style files, or is refused."""

import pytest

from lmforge.api._score import score
from lmforge.audio.manifest import find_clips
from lmforge.core.errors import UserError

TEXTS = {
    "ref": ["go to the peak", "香港 天文台", "部printer壞咗"],
    "hyp": ["no to the peak", "香港 天文", ""],
}
FORMS = {  # a file's name, its header, and each row
    "kaldi": ("text", "", "u{n} {text}"),
    "kaldi folder": ("data/text", "", "u{n} {text}"),
    "manifest": ("m.tsv", "id\tpath\tspeaker\ttext\n", "u{n}\tclips/{n}.wav\tk\t{text}"),
    "common voice": ("m.tsv", "client_id\tpath\tsentence\n", "k\tu{n}.mp3\t{text}"),
    "csv": ("m.csv", "Text;ID\n", "{text};u{n}"),
    "csv with no header": ("m.csv", "", "u{n},{text}"),
    "bars": ("m.txt", "", "u{n}|{text}"),
    "nemo": ("m.json", "", '{{"audio_filepath": "u{n}.wav", "duration": 2, "text": "{text}"}}'),
    "trn": ("m.trn", ";; a comment\n", "{text} (u{n})"),
    "sphinx": ("m.txt", "", "<s> {text} </s> (u{n} -412)"),
}


def write(folder, side, name, header, row):
    path = folder / side / name
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = (row.format(n=n, text=text) + "\n" for n, text in enumerate(TEXTS[side], 1))
    path.write_text(header + "".join(rows), encoding="utf-8")
    return path.parent if "/" in name else path


def edits(figures):
    return [figures[key] for key in ("tokens", "substitutions", "deletions", "insertions")]


@pytest.fixture
def scored(tmp_path):
    def run(reference, hypothesis, name="ref"):
        (tmp_path / name).write_text(reference, encoding="utf-8")
        (tmp_path / "hyp").write_text(hypothesis, encoding="utf-8")
        return edits(score(tmp_path / name, tmp_path / "hyp"))

    return run


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("side", TEXTS)
def test_either_side_may_be_in_any_form(tmp_path, side, form):
    files = [write(tmp_path, each, *FORMS[form if each == side else "kaldi"]) for each in TEXTS]
    assert edits(score(*files)) == [13, 1, 5, 0]


def test_bare_lines_are_paired_in_order(tmp_path):
    files = [write(tmp_path, side, "lines.txt", "", "{text}") for side in TEXTS]
    assert edits(score(*files)) == [13, 1, 5, 0]


@pytest.mark.parametrize(
    ("reference", "hypothesis", "wanted"),
    [
        ("香港天文台\n", "香港天文台", [5, 0, 0, 0]),
        ("香港\n九龍\n新界\n\n", "香港\n\n新界\n", [6, 0, 2, 0]),
        ("the peak\nthe star ferry\n", "the peak\nthe star fairy\n", [5, 1, 0, 0]),
        ("香港\n九龍\n", "1-1\t香港\t0.9000\n1-2\t香\t0.1000\n2-1\t狗龍\t1.0000\n", [4, 1, 0, 0]),
        (
            "go to the peak\n香港 天文台\n九龍\n",
            "go to the peak\n香港 天文台\n九龍\n",
            [11, 0, 0, 0],
        ),
        ("u1 café\xa0香港\n", "u1 cafe\u0301 香港\n", [3, 0, 0, 0]),
        ("query 香港\nother 九龍\n", "query 香港\nother 狗龍\n", [4, 1, 0, 0]),
        ("one the peak\ntwo a bus\n", "two a bus\none the beak\n", [4, 1, 0, 0]),
        ("天氣\t聽日天氣\n", "天氣 今日天氣\n", [4, 1, 0, 0]),
        ("u1 好 (笑)\nu2 好 (笑)\n", "u1 好\nu2 好笑\n", [4, 0, 1, 0]),
    ],
)
def test_ids_are_told_from_first_words(scored, reference, hypothesis, wanted):
    assert scored(reference, hypothesis) == wanted


def test_nemos_output_holds_both_sides(scored):
    rows = '{"audio_filepath": "a.wav", "text": "香港", "pred_text": "香講"}\n'
    assert scored(rows, rows) == [2, 1, 0, 0]


def test_a_manifests_ids_are_those_that_transcribing_gives(scored, tmp_path):
    rows = (
        "path,start,end,text\nx/a.wav,,,一\ny/a.wav,,,二\nmy call.wav,0,1,三\nmy call.wav,1,2,四\n"
    )
    (tmp_path / "m.csv").write_text(rows, encoding="utf-8")
    hypotheses = "".join(f"{clip.id} {clip.text}\n" for clip in find_clips([tmp_path / "m.csv"]))
    assert scored(rows, hypotheses, "m.csv") == [4, 0, 0, 0]


@pytest.mark.parametrize(
    ("name", "reference", "hypothesis", "message"),
    [
        ("ref", "香港\n九龍\n", "香港\n", "hyp: it has 1 lines and .*ref has 2"),
        ("ref", "香港\n", "香港\n九龍\n", "hyp: it has 2 lines"),
        ("ref", "香港\n九龍\n", "0 香港\n1 九龍\n", "ref: its lines have no ids"),
        ("ref", "go to the peak\n", "go to the beak\n", "line 1: 'go' could be an id"),
        ("ref", "u1\ta.wav\t香港\n", "u1 香港\n", "more than two columns"),
        ("ref", "speaker\ttext\nk\t香港\n", "k 香港\n", "line 2: .*no `id` or `path`"),
        ("ref", "id\ttext\nu\t香\nu\t港\n", "u 香港\n", "line 3: the id u is used twice"),
        ("ref", "u1 香港\n", "u1 1 0.20 0.40 香港\n", "hyp: this is CTM"),
        ("ref", "u1 A k 0.0 1.5 香港\n", "u1 香港\n", "ref: this is CTM or STM"),
        ("r.trn", "香港 (u1)\n九龍\n", "u1 香港\n", "line 2: .*id in brackets"),
        ("r.trn", "{ 香港 / 香江 } (u1)\n", "u1 香港\n", "line 1: alternatives"),
    ],
)
def test_what_cannot_be_paired_is_refused(scored, name, reference, hypothesis, message):
    with pytest.raises(UserError, match=message):
        scored(reference, hypothesis, name)
