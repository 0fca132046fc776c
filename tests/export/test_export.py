import json
import math
import re
import subprocess
from collections import Counter
from itertools import combinations

import kaldifst
import numpy as np
import pynini
import pytest

from lmforge.api._export import export
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import write_scales
from lmforge.core.errors import UserError
from lmforge.core.han import is_han, split_mixed_tokens
from lmforge.core.locale import YUE_HK
from lmforge.decode.scales import Scales
from lmforge.graph.oov_loop import join_pieces
from lmforge.graph.tokens.inventory import get_graph_name
from lmforge.graph.tokens.token_table import read_token_table
from lmforge.lexicon.phones import SCHEMES, get_phone_set
from tests.export.files import CHARACTERS, decode_clean_frames, rows, symbols, token_file
from tests.graph.cases import QUERIES, TO_SIMPLIFIED, best_path


def kaldi_decoder_words(out, spoken):
    """Decode clean frames, and read the words off the path as sherpa-onnx does."""
    tokens, words = symbols(out / "tokens.txt"), symbols(out / "words.txt")
    hlg = kaldifst.StdVectorFst.read(str(out / "HLG.fst"))
    previous, heard, outputs = 0, [], []
    for ilabel, olabel in decode_clean_frames(hlg, tokens, spoken):
        if ilabel not in (previous, 0, 1):
            heard.append(tokens[ilabel - 1])
            outputs += [words[olabel]] * bool(olabel)
        previous = ilabel
    assert heard == list(spoken)
    return join_pieces(outputs)


@pytest.mark.parametrize("script", [{}, TO_SIMPLIFIED], ids=["traditional", "simplified"])
def test_kaldi_decoder_decodes_with_the_exported_hlg(folder, tmp_path, bpe, script):
    pieces = [bpe.id_to_piece(index) for index in range(len(bpe))]
    tokens = token_file(folder, ["<blk>", *pieces, *CHARACTERS.translate(script)])
    (tmp_path / "bpe.model").write_bytes(bpe.serialized_model_proto())
    out = tmp_path / "out"
    done = export(folder, out, "sherpa-onnx", tokens=tokens, bpe_model=tmp_path / "bpe.model")
    assert done.coverage.overall == 1
    assert (out / "tokens.txt").read_bytes() == tokens.read_bytes()
    for query in (*QUERIES, "邊度有kpop賣"):
        words = split_mixed_tokens(query)
        cuts = (
            w.translate(script) if is_han(w) else bpe.encode_as_pieces(w.upper()) for w in words
        )
        assert kaldi_decoder_words(out, [token for cut in cuts for token in cut]) == words


def test_the_model_chooses_among_homophones_in_hlg(folder, tmp_path):
    export(folder, tmp_path / "out", "sherpa-onnx")
    assert kaldi_decoder_words(tmp_path / "out", ["dik1", "si6"]) == ["的", "士"]
    assert kaldi_decoder_words(tmp_path / "out", ["si4", "si6"]) == ["時", "事"]


def test_a_phone_model_keeps_its_own_numbering(folder, tmp_path):
    tokens = token_file(folder, ["<blk>", *reversed(get_phone_set(YUE_HK, "toneless").units)])
    with pytest.raises(UserError, match="`phones`"):
        export(folder, tmp_path / "out", "sherpa-onnx", tokens=tokens)
    export(folder, tmp_path / "out", "sherpa-onnx", tokens=tokens, phones="toneless")
    assert (tmp_path / "out/tokens.txt").read_bytes() == tokens.read_bytes()
    assert kaldi_decoder_words(tmp_path / "out", ["h", "oeng", "g", "ong"]) == ["香", "港"]


def test_the_tuned_scale_and_bonus_are_baked_in(folder, tmp_path):
    tokens = token_file(folder, ["<blk>", *CHARACTERS])
    frames = [CHARACTERS.index(character) + 2 for character in "香港"]

    def cost(**scales):
        export(folder, tmp_path / "out", "sherpa-onnx", tokens=tokens, **scales)
        return best_path(frames, pynini.Fst.read(str(tmp_path / "out/HLG.fst")))[1]

    write_scales(
        BuildDir(folder), get_graph_name(read_token_table(tokens, YUE_HK)), Scales(0.25, 2.0)
    )
    assert cost() == pytest.approx(0.25 * cost(lm_scale=1, insertion_bonus=0) - 4, abs=1e-3)


def test_poor_coverage_is_refused_and_the_earlier_export_stays(folder, tmp_path):
    out = tmp_path / "out"
    tokens = token_file(folder, ["<blk>", *"香港銀行"])
    done = export(folder, out, "sherpa-onnx", tokens=tokens, min_coverage=0.1)
    share_of_text = 8 / sum(len(split_mixed_tokens(query)) for query in QUERIES)
    assert done.coverage.overall == pytest.approx(share_of_text, abs=0.03)
    assert ["printer"] in rows(out / "missing.txt")
    before = (out / "HLG.fst").read_bytes()
    with pytest.raises(UserError, match=r"tokens\.txt: only 1.*commonest words.* 天"):
        export(folder, out, "sherpa-onnx", tokens=tokens)
    assert (out / "HLG.fst").read_bytes() == before


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("htk", {}, "one of .*kaldi"),
        ("kaldi", {"lm_scale": 0.5}, "`lm_scale` is not for kaldi.*sherpa-onnx"),
        ("kaldi", {"silence_probability": 1}, "`silence_probability`"),
        ("wenet", {}, "units.txt"),
        ("wenet", {"tokens": [*CHARACTERS, "<blank>"]}, "needs 0"),
        ("icefall", {"tokens": ["<unk>", *CHARACTERS, "<|yue|>"]}, "SenseVoice"),
        ("kenlm", {"phones": "syllable"}, "`phones` is not for kenlm"),
        ("kenlm", {"tokens": ["<unk>", *CHARACTERS]}, "names no blank"),
        ("hotwords", {"limit": 0}, "`limit` must be"),
        ("sherpa-replace", {"script": "zh"}, "traditional or simplified"),
        ("kaldi", {"phones": "ipa"}, "no phone set"),
        ("sherpa-onnx", {"lm_scale": math.nan}, "`lm_scale`"),
        ("sherpa-onnx", {"min_coverage": 90}, "`min_coverage`"),
        ("sherpa-onnx", {"bpe_model": "bpe.model"}, "`tokens`"),
        ("sherpa-onnx", {"tokens": [*CHARACTERS, "<blk>"]}, "needs 0"),
        ("sherpa-onnx", {"tokens": ["<unk>", *CHARACTERS]}, "names no blank.*NeMo.*lmforge decode"),
        ("sherpa-onnx", {"tokens": [*CHARACTERS]}, "names no blank"),
        (
            "sherpa-onnx",
            {"tokens": ["<unk>", *CHARACTERS, "<|yue|>"]},
            "SenseVoice.*correct.*replace",
        ),
        (
            "sherpa-onnx",
            {"tokens": ["<blank>", "and@@", *CHARACTERS]},
            "Paraformer.*correct.*hotwords",
        ),
        ("sherpa-onnx", {"tokens": ["IQ==", "Ig==", "Iw=="]}, "Whisper.*correct.*hotwords"),
        ("kaldi", {"tokens": ["<eps>", "b", "aa"], "phones": "toneless"}, "no silence phone"),
        ("sherpa-onnx", {"tokens": ["<blk>", "あ"], "min_coverage": 0}, "no word in common"),
        ("kaldi", {"tokens": ["<blk>", "あ"], "min_coverage": 0}, "no word in common"),
    ],
)
def test_a_bad_request_is_refused_and_writes_nothing(folder, tmp_path, target, options, message):
    if "tokens" in options:
        options = {**options, "tokens": token_file(folder, options["tokens"])}
    with pytest.raises(UserError, match=message):
        export(folder, tmp_path / "out", target, **options)
    assert not list(tmp_path.glob("*out*"))


def test_an_export_replaces_neither_a_build_nor_a_users_folder(folder, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    (other / "model.onnx").touch()
    with pytest.raises(UserError, match="did not make"):
        export(folder, other, "kaldi")
    (other / "manifest.json").touch()
    for output in (folder, other):
        with pytest.raises(UserError, match="did not make"):
            export(folder, output, "kaldi")
    assert (other / "model.onnx").exists()


def test_the_command_reports_coverage(folder, tmp_path, lmforge):
    tokens = token_file(folder, ["<blk>", *CHARACTERS.translate(TO_SIMPLIFIED)])
    options = ["--for", "sherpa-onnx", "--tokens", tokens, "-o", tmp_path / "out", "--json"]
    done = lmforge("export", folder, *options)
    assert "Simplified characters and no English" in done.stderr
    assert "Chinese 100.00%, English 0.00%" in done.stderr
    missing = json.loads(done.stdout)["coverage"]["missing"]
    assert sorted(missing) == ["hong", "iphone", "kong", "printer"]


@pytest.mark.parametrize("phones", [*SCHEMES, "main-vowel+full+merged", None])
def test_the_dict_folder_keeps_kaldis_rules(folder, tmp_path, phones):
    tokens = None if phones else token_file(folder, ["<blk>", "<unk>", "#", *CHARACTERS])
    export(folder, tmp_path / "out", "kaldi", phones=phones, tokens=tokens)
    files = {path.stem: rows(path) for path in (tmp_path / "out/dict").iterdir()}
    assert all(all(row) and row for table in files.values() for row in table)

    listed = [p for row in files["silence_phones"] + files["nonsilence_phones"] for p in row]
    assert len(listed) == len(set(listed))
    assert not [phone for phone in listed if re.search(r"^#|^<|_[BEIS]$", phone)]
    assert files["optional_silence"][0] in files["silence_phones"]
    questions = [set(row) for row in files["extra_questions"]]
    for a, b in (pair for row in files["nonsilence_phones"] for pair in combinations(row, 2)):
        assert any((a in question) != (b in question) for question in questions)

    lexicon = [tuple(row) for row in files["lexicon"]]
    assert lexicon == [(word, *rest) for word, _, *rest in files["lexiconp"]]
    assert len(lexicon) == len(set(lexicon))
    assert all(0 < float(row[1]) <= 1 for row in files["lexiconp"])
    assert set(listed).issuperset(phone for row in lexicon for phone in row[1:])
    words = sorted({row[0] for row in lexicon}, key=str.encode)
    assert "<unk>" in words
    assert symbols(tmp_path / "out/words.txt") == ["<eps>", *words, "#0", "<s>", "</s>"]

    # prepare_lang.sh numbers the phones as they are listed, and keeps a symbol for silence.
    uses = Counter(row[1:] for row in lexicon)
    prefixes = {phones[:end] for phones in uses for end in range(1, len(phones))}
    needed = max((n for phones, n in uses.items() if n > 1 or phones in prefixes), default=0)
    disambiguation = [f"#{number}" for number in range(needed + 2)]
    assert symbols(tmp_path / "out/phones.txt") == ["<eps>", *listed, *disambiguation]


def trained_phones(folder, silence, positions):
    """The phones.txt of a trained model, in an order of its own and with a phone of its own."""
    speech = ["zz", *reversed(get_phone_set(YUE_HK, "initial-final").units)]
    suffixes = [f"_{position}" for position in positions]
    table = [phone + suffix for phone in silence for suffix in ["", *suffixes]]
    table += [phone + suffix for phone in speech for suffix in suffixes or [""]]
    return token_file(folder, ["<eps>", *table, "#0", "#1"]), speech


@pytest.mark.parametrize(
    ("silence", "positions", "oov"),
    [
        (["sil"], "", "sil"),
        (["SIL", "SPN", "NSN"], "", "SPN"),
        (["pau", "<oov>"], "", "<oov>"),
        (["sil", "cough", "spn"], "BEIS", "spn"),
    ],
)
def test_a_trained_kaldi_model_keeps_its_phones_and_ids(folder, tmp_path, silence, positions, oov):
    tokens, speech = trained_phones(folder, silence, positions)
    export(folder, tmp_path / "out", "kaldi", tokens=tokens, phones="initial-final")
    files = {path.stem: rows(path) for path in (tmp_path / "out/dict").iterdir()}
    assert files["silence_phones"] == [[phone] for phone in silence]
    assert files["optional_silence"] == [[silence[0]]]
    assert sorted(phone for row in files["nonsilence_phones"] for phone in row) == sorted(speech)
    assert ["<unk>", oov] in files["lexicon"]
    assert rows(tmp_path / "out/phones.txt")[: len(rows(tokens))] == rows(tokens)


@pytest.fixture
def kaldi(folder, tmp_path, peer):
    """Runs one of Kaldi's programs in an exported folder."""
    export(folder, tmp_path / "out", "kaldi")

    def run(program, *arguments):
        done = subprocess.run(
            [peer(program), *arguments], cwd=tmp_path / "out", capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_g_is_what_kaldis_arpa2fst_makes(kaldi, folder, tmp_path):
    table = "--read-symbol-table=words.txt"
    kaldi("arpa2fst", "--disambig-symbol=#0", table, folder / "lm.arpa", "theirs.fst")
    out = tmp_path / "out"
    backoff = [(symbols(out / "words.txt").index("#0"), 0)]
    # arpa2fst keeps a state for each n-gram below the top order, so back-offs may be more.
    ours, theirs = (
        pynini.Fst.read(str(out / name)).relabel_pairs(ipairs=backoff)
        for name in ("G.fst", "theirs.fst")
    )
    assert pynini.randequivalent(ours, theirs, npath=100, delta=0.01, seed=1)
    spreads = [kaldi("fstisstochastic", "--delta=9", f).split() for f in ("G.fst", "theirs.fst")]
    assert np.allclose(*np.array(spreads, float), atol=1e-3)


def test_kaldi_determinises_l_and_g_to_the_same_lg(kaldi):
    kaldi("fsttablecompose", "L_disambig.fst", "G.fst", "composed.fst")
    kaldi("fstdeterminizestar", "composed.fst", "theirs.fst")
    kaldi("fstequivalent", "--random", "--npath=50", "--delta=0.02", "theirs.fst", "LG.fst")
    assert re.search(r"input deterministic +y", kaldi("fstinfo", "LG.fst"))


@pytest.mark.parametrize(
    ("trained", "spoken"),
    [
        (None, "SIL d ik1 s i6 SIL d in6 w aa2 SIL"),
        ((["sil"], ""), "sil d ik1 s i6 sil d in6 w aa2 sil"),
        ((["sil", "spn", "nsn"], "BEIS"), "sil d_B ik1_E s_B i6_E d_B in6_E w_B aa2_E sil"),
    ],
)
def test_kaldi_compiles_hclg_and_decodes_with_it(kaldi, folder, tmp_path, trained, spoken):
    out = tmp_path / "out"
    table = out / "phones.txt"
    if trained:
        table, _ = trained_phones(folder, *trained)
        export(folder, out, "kaldi", tokens=table, phones="initial-final")
    phones = [phone for phone in symbols(table) if not phone.startswith("#")]
    (out / "topo").write_text(
        f"<Topology> <TopologyEntry> <ForPhones> {' '.join(map(str, range(1, len(phones))))} "
        "</ForPhones> <State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State> "
        "<State> 1 </State> </TopologyEntry> </Topology>\n"
    )
    kaldi("gmm-init-mono", "topo", "2", "model", "tree")
    inputs = ("tree", "model", "L_disambig.fst", "G.fst")
    kaldi("compile-graph", "--read-disambig-syms=disambig.int", *inputs, "HCLG.fst")

    spoken = spoken.split()
    scores = np.full((2 * len(spoken), len(phones) - 1), -30)
    scores[range(len(scores)), np.repeat([phones.index(phone) - 1 for phone in spoken], 2)] = 0
    matrix = "\n".join(" ".join(map(str, frame)) for frame in scores)
    (out / "scores.ark").write_text(f"clip [\n{matrix} ]\n")
    arguments = ("--acoustic-scale=1", "model", "HCLG.fst", "ark:scores.ark", "ark,t:-")
    _, *labels = kaldi("decode-faster-mapped", *arguments).split()
    assert [symbols(out / "words.txt")[int(label)] for label in labels] == [*"的士電話"]
