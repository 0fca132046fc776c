"""Tokens that span several words of the language model."""

import math

import numpy as np
import pytest

from lmforge.core.locale import YUE_HK
from lmforge.core.vocabulary import Vocabulary
from lmforge.decode.ctc import CtcDecoder
from lmforge.decode.emissions import make_emissions
from lmforge.decode.scales import Scales
from lmforge.graph import multiwords
from lmforge.graph.lexicon_fst import LabeledLexicon
from lmforge.graph.lg import make_search_graph
from lmforge.graph.tokens.inventory import map_to_tokens
from lmforge.graph.tokens.token_table import TokenTable
from lmforge.ngram.estimation.estimate import estimate
from lmforge.ngram.score import score
from lmforge.ngram.text.sentences import Sentences

SENTENCES = ["你 都 去過 喇", "我 都 去過 香港", "咁 多 人", "香港 人 都 去", "係 喇", "香 港 過"]
TOKENS = ("<blk>", *"你我都去过喇香港咁多人系", "你都", "咁多", "去过", "港人", "都去过喇")


@pytest.fixture(scope="module")
def model():
    sentences = [line.split() for line in SENTENCES]
    vocabulary = Vocabulary.of(word for words in sentences for word in words)
    return estimate(Sentences.of(sentences, vocabulary), 3)[0]


def decode(model, heard):
    """Return the decoder, the best path and the frames, for two frames of each token."""
    spelled = map_to_tokens(model.vocabulary.ordinary_words, YUE_HK, TokenTable(TOKENS))
    graph = make_search_graph(model, spelled.lexicon, TOKENS)
    decoder = CtcDecoder(
        graph, labeled_lexicon=LabeledLexicon.of(spelled.lexicon, model.vocabulary, TOKENS)
    )
    columns = np.repeat([TOKENS.index(token) for token in heard.split()], 2)
    frames = make_emissions(np.eye(len(TOKENS), dtype=np.float32)[columns], len(TOKENS))
    return decoder, decoder.candidates(frames, Scales(1.0, 2.0)).paths[0], frames


@pytest.mark.parametrize(
    ("heard", "words"),
    [
        ("你都 去过 喇", "你 都 去過 喇"),
        ("你 都去过喇", "你 都 去過 喇"),
        ("咁多 人", "咁 多 人"),
        ("香 港人 都 去", "香 港 人 都 去"),
        ("人 咁多 你都", "人 咁 多 你 都"),
    ],
)
def test_a_multiword_costs_what_the_model_gives_its_words(model, monkeypatch, heard, words):
    monkeypatch.setattr(multiwords, "MIN_PROBABILITY", 1e-30)
    _, path, _ = decode(model, heard)
    sentence = Sentences.of([words.split()], model.vocabulary)
    assert path.words == words.split()
    assert path.graph == pytest.approx(
        -math.log(10) * score(model, sentence).totals(sentence)[0], abs=1e-3
    )
    assert path.acoustic == pytest.approx(0, abs=1e-3)


def test_an_unlikely_multiword_is_reached_by_backing_off(model, monkeypatch):
    monkeypatch.setattr(multiwords, "MIN_PROBABILITY", 1)
    assert decode(model, "你都 去过 喇")[1].words == ["你", "都", "去過", "喇"]


def test_the_words_of_a_token_share_its_frames(model):
    decoder, path, frames = decode(model, "你都 去过 喇")
    expected = [("你", 0, 1), ("都", 1, 2), ("去過", 2, 4), ("喇", 4, 6)]
    assert decoder.timings(path, frames) == expected
