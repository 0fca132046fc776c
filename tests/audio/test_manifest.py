import json

import pytest

from lmforge.audio.manifest import Clip, find_clips, find_transcribed_clips, is_manifest
from lmforge.core.errors import UserError


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.tsv", 'id\tpath\tspeaker\ttext\na\tclips/a.wav\tk\t"好", 呀\n'.encode()),
        ("m.tsv", 'client_id\tpath\tsentence\r\nk\tclips\\a.wav\t"好", 呀\r\n'.encode("utf-16")),
        ("m.csv", 'Clips;;\n\nText;Speaker;File\n"""好"", 呀";k;clips/a.wav\n'.encode("utf-8-sig")),
        ("m.tsv", 'path,speaker,text\nclips/a.wav,k,"""好"",\n呀"\n\n'.encode()),
        (
            "m.jsonl",
            json.dumps(
                {"audio_filepath": "clips/a.wav", "speaker": "k", "text": '"好", 呀'}
            ).encode(),
        ),
    ],
)
def test_manifests_as_people_keep_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    wanted = Clip("a", str(tmp_path / "clips/a.wav"), "k", '"好", 呀')
    assert find_transcribed_clips([tmp_path / name]) == [wanted]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("a.wav,你好\n", "write a header"),
        ("path,text\na.wav,你好,呀\n", "line 2: .*does not fit"),
        ("path,text\n,你好\n", "line 2: .*no path"),
        ("path\na.wav\n", "has no text"),
        ("path,text\n", "lists no clips"),
        ("path,start,end,text\na.wav,2,1,一\na.wav,x,3,二\n", "line 2: .*not after.*Line 3: .*'x'"),
        ("path,offset,text\na.wav,-2,一\n", "line 2: .*not a time"),
        ("path;start;text\na.wav;1,500;一\n", "line 2: .*not a time"),
        ("path,from,to,text\na.wav,0,1,一\na.wav,1,2,二\n", "line 3: .*`start` and `end`"),
    ],
)
def test_a_bad_manifest_names_its_fault(tmp_path, content, problem):
    (tmp_path / "m.csv").write_text(content, encoding="utf-8")
    with pytest.raises(UserError, match=problem):
        find_transcribed_clips([tmp_path / "m.csv"])


def test_a_folder_gives_its_sound_files_with_ids_that_differ(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("x/1.wav", "y/1.wav", "y/my clip.MP3", "y/notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [clip.id for clip in find_clips(["."])] == ["x/1.wav", "y/1.wav", "my_clip"]


def test_common_voice_as_published(tmp_path):
    rows = [
        "client_id\tpath\tsentence_id\tsentence\tup_votes\tlocale\tsegment",
        'k\tcv_1.mp3\tf0\t"你好\t2\tyue\t',
        'k\tcv_2.mp3\tf1\t再見"\t2\tyue\t',
    ]
    write(tmp_path, {"test.tsv": "\n".join(rows), "clips/cv_1.mp3": "", "clips/cv_2.mp3": ""})
    assert find_transcribed_clips([tmp_path / "test.tsv"]) == [
        Clip("cv_1", str(tmp_path / "clips/cv_1.mp3"), "k", '"你好'),
        Clip("cv_2", str(tmp_path / "clips/cv_2.mp3"), "k", '再見"'),
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.tsv", "path\tstart\tend\na.wav\t0\t1.5\na.wav\t61.5\t64\n"),
        ("m.tsv", "path\toffset\tduration\na.wav\t\t1.5\na.wav\t61.5\t2.5\n"),
        ("m.csv", "File;Start time;End time\na.wav;0;1,5\na.wav;61,50;64\n"),
        ("m.csv", "path,begin,end\na.wav,0:00,0:01.5\na.wav,00:01:01.500,1:04\n"),
        ("m.csv", "path,start_ms,end_ms\na.wav,0,1500\na.wav,61500,64000\n"),
        ("m.csv", "path,Start (s),End (ms)\na.wav,0,1500\na.wav,61.5,64000\n"),
        (
            "m.json",
            '{"audio_filepath": "a.wav", "duration": 1.5}\n'
            '{"audio_filepath": "a.wav", "offset": 61.5, "duration": 2.5}\n',
        ),
    ],
)
def test_segments_as_manifests_give_them(tmp_path, name, content):
    write(tmp_path, {name: content})
    found = [(clip.id, clip.start, clip.end) for clip in find_clips([tmp_path / name])]
    assert found == [("a_0_1500", 0, 1.5), ("a_61500_64000", 61.5, 64)]


@pytest.mark.parametrize("time", ["1,004.5", "1.004,5", "1\xa0004,5", "１００４．５", "16:44,500"])
def test_times_as_spreadsheets_write_them(tmp_path, time):
    write(tmp_path, {"m.tsv": f"path\tstart\na.wav\t{time}\n"})
    assert find_clips([tmp_path / "m.tsv"])[0].start == 1004.5


def test_a_duration_alone_cuts_nothing_and_an_offset_alone_runs_to_the_end(tmp_path):
    write(tmp_path, {"a.csv": "path,duration\na.wav,3\n", "b.csv": "path,offset\nb.wav,3\n"})
    found = [(clip.id, clip.start, clip.end) for clip in find_clips([tmp_path / "*.csv"])]
    assert found == [("a", 0, None), ("b_3000_end", 3, None)]


@pytest.mark.parametrize("given", ["data/test", "data/test/wav.scp"])
def test_a_kaldi_data_folder(tmp_path, given):
    folder = tmp_path / "data/test"
    write(tmp_path, {"wav/my call.wav": ""})
    write(folder, {"wav.scp": "call wav/my call.wav\r\n", "text": "call 你好\nu2\nu1 再 見\n"})
    path = str(tmp_path / "wav/my call.wav")
    assert find_transcribed_clips([tmp_path / given]) == [Clip("call", path, "", "你好")]
    write(folder, {"segments": "u1 call 0.5 2\nu2\tcall 2 -1\n", "utt2spk": "u1 k\nu2 m\n"})
    assert find_transcribed_clips([tmp_path / given]) == [
        Clip("u1", path, "k", "再 見", 0.5, 2),
        Clip("u2", path, "m", "", 2, None),
    ]


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"wav.scp": "a a.wav\nb touch ran | \n"}, "wav.scp, line 2: .*never runs"),
        ({"wav.scp": "a wav.ark:17\n"}, "wav.scp, line 1: .*archive"),
        ({"wav.scp": "a a.wav\na b.wav\n"}, "wav.scp, line 2: .*used twice"),
        ({"wav.scp": "a\n"}, "wav.scp, line 1: .*no path"),
        ({"segments": "u b 0 1\n"}, "segments, line 1: .*no recording b"),
        ({"segments": "u a 0\n"}, "segments, line 1: write an utterance"),
        ({"segments": "u a 2 1\n"}, "segments, line 1: .*not after"),
        ({"text": "b 你好\n"}, "the clip a has no text"),
    ],
)
def test_a_bad_kaldi_folder_names_its_fault(tmp_path, monkeypatch, files, problem):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"wav.scp": "a a.wav\n"} | files)
    with pytest.raises(UserError, match=problem):
        find_transcribed_clips([tmp_path])
    assert not (tmp_path / "ran").exists()


def test_a_later_row_with_the_same_id_revises_the_text(tmp_path):
    rows = ["id,path,text", "a,a.wav,", "b,b.wav,", "a,a.wav,天氣", "a,a.wav,天戲", "a,a.wav,"]
    (path := tmp_path / "searches.csv").write_text("\n".join(rows), "utf-8")
    assert [(clip.id, clip.text) for clip in find_clips([path])] == [("a", "天戲"), ("b", "")]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [("path\ttext\na.wav\t你好", True), ("path\tquery\n/search\t你好", False), ("你好", False)],
)
def test_a_manifest_is_told_from_a_log(tmp_path, text, wanted):
    (path := tmp_path / "dev.tsv").write_text(text, "utf-8")
    assert is_manifest(path) == wanted
