import io
import pickle
import random

import pyarrow as pa
import pytest
import sentencepiece

from lmforge.core.batch import COUNT_SCALE
from lmforge.core.errors import UserError
from lmforge.core.han import split_mixed_tokens
from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.normalize.script.variants import canonicalize_variants
from lmforge.tokenize.pieces import Pieces, learn_pieces
from lmforge.tokenize.units import (
    CharTokenizer,
    PretrainedSentencePieceTokenizer,
    SubwordTokenizer,
    load_tokenizer,
    make_word_tokenizer,
)
from lmforge.tokenize.word_list import load_shipped_words

QUERIES = [
    "香港天氣",
    "今日天氣",
    "香港迪士尼",
    "東京天氣",
    "迪士尼門票",
    "printer 壞咗",
    "香港今日",
]
SPOKEN = ["部printer壞咗", "hong kong天氣", "搭𨋢去m p three舖", "don't香港迪士尼", ""]


def recognizer_model(**options):
    """As icefall makes them: upper-case English, and a space around each Han character."""
    text = ["PRINT THE PRINTS", "HONG KONG SINGER", "LONGER 香 港 天 氣", "DON'T MP THREE"] * 5
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text),
        model_writer=model,
        model_type="bpe",
        minloglevel=2,
        **{"vocab_size": 45, **options},
    )
    return model.getvalue()


MAKERS = {
    "char": CharTokenizer,
    "shipped words": lambda: make_word_tokenizer(YUE_HK),
    "Mandarin words": lambda: make_word_tokenizer(CMN_CN),
    "own words": lambda: make_word_tokenizer(YUE_HK, {"天氣": 2.5, "香港": 1}),
    "subword": lambda: SubwordTokenizer(learn_pieces((query, COUNT_SCALE) for query in QUERIES)),
    "recogniser": lambda: PretrainedSentencePieceTokenizer(Pieces(recognizer_model())),
    "bytes": lambda: PretrainedSentencePieceTokenizer(
        Pieces(recognizer_model(byte_fallback=True, vocab_size=300))
    ),
}


@pytest.fixture(scope="module", params=MAKERS)
def tokenizer(request):
    return MAKERS[request.param]()


@pytest.mark.parametrize("spoken", SPOKEN)
def test_tokens_and_their_spellings_come_back_as_the_text(tokenizer, spoken):
    tokens = tokenizer.tokenize(spoken)
    assert tokenizer.text(tokens) == spoken
    assert (
        tokenizer.text([part for token in tokens for part in tokenizer.decompose_oov(token)])
        == spoken
    )
    assert "".join(map(tokenizer.surface, tokens)) == spoken.replace(" ", "")
    assert all(map(tokenizer.surface, tokens))


def test_a_saved_or_pickled_tokenizer_cuts_the_same(tokenizer, tmp_path):
    tokenizer.save(tmp_path)
    for copy in (load_tokenizer(tmp_path), pickle.loads(pickle.dumps(tokenizer))):
        assert type(copy) is type(tokenizer)
        assert list(map(copy.tokenize, SPOKEN)) == list(map(tokenizer.tokenize, SPOKEN))


@pytest.mark.parametrize(
    ("locale", "words"),
    [
        (YUE_HK, "佢哋 今日 喺 香港 返工"),
        (YUE_HK, "部 printer 壞 咗"),
        (CMN_CN, "北京 的 天气 怎么样"),
    ],
)
def test_the_shipped_lists_find_everyday_words(locale, words):
    assert make_word_tokenizer(locale).tokenize(words.replace(" ", "")) == words.split()


@pytest.mark.parametrize("locale", [YUE_HK, CMN_CN])
def test_the_shipped_lists_have_the_locales_spelling(locale):
    assert [
        word
        for word in load_shipped_words(locale.language)
        if canonicalize_variants(word, locale) != word
    ] == []


def test_learned_pieces_follow_counts_and_not_order():
    records = [(query, COUNT_SCALE) for query in QUERIES]
    assert learn_pieces(records) == learn_pieces(random.Random(0).sample(records, len(records)))
    for frequent in ("東京天氣", "迪士尼門票"):
        assert len(learn_pieces(records, size=2).of_han(frequent)) > 1
        counted = [*records, (frequent, 500 * COUNT_SCALE)]
        assert learn_pieces(counted, size=2).of_han(frequent) == [frequent]


def test_learned_pieces_leave_english_whole():
    tokenizer = SubwordTokenizer(learn_pieces([("printer prints", COUNT_SCALE)]))
    assert tokenizer.tokenize("部printers壞咗") == ["部", "printers", "壞", "咗"]


def test_a_recognisers_english_pieces_are_its_own():
    model = recognizer_model()
    theirs = sentencepiece.SentencePieceProcessor(model_proto=model).encode("PRINTER", out_type=str)
    assert len(theirs) > 1
    tokens = PretrainedSentencePieceTokenizer(Pieces(model)).tokenize("printer香港𨋢")
    assert tokens == [piece.lower() for piece in theirs] + split_mixed_tokens("香港𨋢")


@pytest.mark.parametrize("content", [b"", "香 1\n港 2\n".encode()])
def test_another_file_is_no_sentencepiece_model(content):
    with pytest.raises(UserError, match=r"tokens\.txt: not a SentencePiece model"):
        Pieces.parse(content, "tokens.txt")


def test_the_command_takes_the_users_list_and_keeps_counts(lmforge, tmp_path):
    (tmp_path / "words.tsv").write_bytes("\ufeff启德体育园\t9\r\n去\t50\r\n".encode())
    (tmp_path / "log.tsv").write_text("去啟德體育園 kpop\t3\n", encoding="utf-8")
    options = ["--units", "word", "--words", "words.tsv", "--column", 1, "--count-column", 2]
    done = lmforge("tokenize", "log.tsv", *options, cwd=tmp_path)
    assert done.stdout == "去 啟德體育園 kpop\t3\n"


def test_the_command_learns_subwords_from_its_input(lmforge):
    done = lmforge("tokenize", "--units", "subword", stdin="\n".join([*QUERIES, "", "天氣"]) + "\n")
    assert done.stdout.split("\n")[-3:] == ["", "天氣", ""]


@pytest.mark.parametrize("kind", MAKERS)
def test_a_batch_is_cut_as_its_lines_are(kind):
    tokenizer = MAKERS[kind]()
    lines = pa.array(["skipped", *SPOKEN, "", *reversed(SPOKEN), "", ""])[1:]
    for batch in (lines, lines[:0], lines[-2:]):
        wanted = [" ".join(tokenizer.tokenize(line)) for line in batch.to_pylist()]
        assert tokenizer.tokenize_batch(batch).to_pylist() == wanted
