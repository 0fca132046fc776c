import io
import json
from collections import Counter

import pytest
import sentencepiece

from lmforge.core.han import mixed_tokens
from lmforge.core.locale import YUE_HK
from lmforge.core.vocabulary import Vocabulary
from lmforge.lexicon.lexicon import build_lexicon, format_lexicon
from lmforge.ngram.arpa_writer import write_arpa
from lmforge.ngram.estimate import estimate
from lmforge.ngram.sentences import Sentences
from lmforge.pipeline import folder as parts
from tests.graph.cases import QUERIES


@pytest.fixture(scope="session")
def build_files():
    sentences = [mixed_tokens(query) for query in QUERIES]
    counts = Counter(word for words in sentences for word in words)
    vocabulary = Vocabulary.of(counts)
    model, _ = estimate(Sentences.of(sentences, vocabulary), 3)
    write_arpa(model, arpa := io.BytesIO())
    manifest = {"format": parts.FORMAT, "recipe": {"locale": YUE_HK.name}}
    return {
        parts.MODEL: arpa.getvalue().decode(),
        parts.LEXICON: format_lexicon(build_lexicon(vocabulary.words, YUE_HK)),
        parts.WORD_COUNTS: json.dumps(counts),
        parts.MANIFEST: json.dumps(manifest),
    }


@pytest.fixture
def folder(build_files, tmp_path, monkeypatch):
    """The parts of a build that graphs are made from."""
    monkeypatch.setenv("LMFORGE_CACHE", str(tmp_path / "cache"))
    for name, text in build_files.items():
        (path := tmp_path / "build" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return tmp_path / "build"


@pytest.fixture(scope="session")
def bpe():
    """A SentencePiece model of upper-case English, as bilingual recognisers have."""
    text = "THE QUICK BROWN FOX JUMPS OVER A LAZY DOG IN HONG KONG PRINTING A WINTER PHONE POP"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([text] * 5),
        model_writer=(model := io.BytesIO()),
        model_type="bpe",
        vocab_size=60,
        minloglevel=2,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
