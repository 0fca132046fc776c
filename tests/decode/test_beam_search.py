import itertools
import math

import numpy as np
import pynini
import pytest

from lmforge.core.errors import UserError
from lmforge.decode.alignment import LexiconAligner
from lmforge.decode.beam_search import BeamSearch, SearchOptions
from lmforge.decode.emissions import MAX_FRAMES, make_emissions
from lmforge.graph.fst import write_fst
from lmforge.graph.hlg import make_hlg
from lmforge.graph.lexicon_fst import LabeledLexicon, Silence
from lmforge.graph.lg import make_search_graph
from lmforge.graph.oov_loop import OovLoop
from tests.graph.cases import (
    TOKENS,
    lexicon_of,
    random_case,
    to_pynini,
    unigram_model,
    without_disambiguation,
)

WIDE = SearchOptions(beam=1000, max_active=10**6, lattice_beam=1000)


def random_posteriors(seed, frames):
    rng = np.random.default_rng(seed)
    return np.log(rng.dirichlet(np.full(len(TOKENS), 0.7), frames)).astype(np.float32)


def clean_frames(names, tokens):
    posteriors = np.full((len(names), len(tokens)), 1e-6)
    posteriors[range(len(names)), [tokens.index(name) for name in names]] = 1
    return make_emissions(posteriors, len(tokens))


def pynini_nbest(graph, log_probs, scale, bonus, count):
    """Frames, the CTC topology and LG, composed; then the shortest paths with distinct words."""
    heard = pynini.Fst()
    heard.set_start(heard.add_state())
    for frame, row in enumerate(log_probs):
        following = heard.add_state()
        for token, log_prob in enumerate(row):
            heard.add_arc(frame, pynini.Arc(token + 1, token + 1, -log_prob, following))
    heard.set_final(len(log_probs))

    topology = pynini.Fst()
    topology.add_states(len(graph.tokens))
    topology.set_start(0)
    for last, token in itertools.product(range(len(graph.tokens)), repeat=2):
        topology.add_arc(last, pynini.Arc(token + 1, token * (token != last), 0, token))
        topology.set_final(last)

    lg = without_disambiguation(graph.fst, len(graph.tokens))
    costs = scale * lg.costs - bonus * graph.words_started[lg.olabels]
    lg = lg._replace(costs=costs.astype("f4"), finals=(scale * lg.finals).astype("f4"))
    words = (heard @ topology @ to_pynini(lg).arcsort()).project("output").rmepsilon()
    paths = pynini.shortestpath(words, nshortest=count, unique=True).paths()
    found = []
    while not paths.done():
        found.append((float(paths.weight()), [label for label in paths.olabels() if label]))
        paths.next()
    return sorted(found)


def labels(path):
    return [label for label, _ in path.outputs]


@pytest.mark.parametrize("seed", range(60))
def test_a_wide_beam_gives_pyninis_shortest_paths(seed):
    oov_loop = OovLoop(1.0, {"a": ("x", 0.5)}, {"b": ("y", 0.7)}) if seed % 3 == 0 else None
    graph = make_search_graph(
        *random_case(seed), TOKENS, Silence("SIL") if seed % 2 else None, oov_loop
    )
    log_probs = random_posteriors(seed, seed % 8)
    scale, bonus = (1.0, 0.0) if seed % 5 == 0 else (0.3 + seed / 60, seed % 4 - 1.0)
    settings = WIDE._replace(lm_scale=scale, insertion_bonus=bonus)
    frames, searcher = make_emissions(log_probs, len(TOKENS)), BeamSearch(graph)

    wanted = pynini_nbest(graph, log_probs, scale, bonus, 40)
    for count in (1, 10):
        found = searcher.search(frames, settings, count)
        assert [p.cost for p in found] == pytest.approx([c for c, _ in wanted[:count]], abs=0.01)
        costs = {tuple(words): cost for cost, words in wanted}
        assert [costs[tuple(labels(p))] for p in found] == pytest.approx(
            [p.cost for p in found], abs=0.01
        )
        assert len({tuple(labels(path)) for path in found}) == len(found)


@pytest.mark.parametrize("seed", range(10))
def test_the_acoustic_cost_is_that_of_the_best_alignment_of_the_paths_tokens(seed):
    log_probs = random_posteriors(seed, 5)
    best = {}
    for alignment in itertools.product(range(len(TOKENS)), repeat=5):
        tokens = tuple(token for token, _ in itertools.groupby(alignment) if token)
        best[tokens] = min(best.get(tokens, math.inf), -log_probs[range(5), alignment].sum())
    searcher = BeamSearch(make_search_graph(*random_case(seed), TOKENS))
    settings = WIDE._replace(lm_scale=0.7, insertion_bonus=1.5)
    for path in searcher.search(make_emissions(log_probs, len(TOKENS)), settings, 10):
        assert path.acoustic == pytest.approx(best[path.tokens], abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_a_paths_graph_cost_is_its_models_and_its_lexicons(seed):
    _, lexicon = random_case(seed)
    logprobs = {entry.word: -1 - n / 10 for n, entry in enumerate(lexicon.entries)}
    model, silence = unigram_model(logprobs), Silence("SIL", 0.3) if seed % 2 else None
    pronunciations = LexiconAligner(LabeledLexicon.of(lexicon, model.vocabulary, TOKENS, silence))
    searcher = BeamSearch(make_search_graph(model, lexicon, TOKENS, silence))
    paths = searcher.search(make_emissions(random_posteriors(seed, 8), len(TOKENS)), WIDE, 20)
    assert len(paths) > 1
    for path in paths:
        of_model = -math.log(10) * (sum(logprobs[word] for word in path.words) - 1)
        assert pronunciations.align(path).cost + of_model == pytest.approx(path.graph, abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_kaldi_decoder_finds_the_same_words_in_the_exported_graph(seed, tmp_path):
    kaldi_decoder, kaldifst = map(pytest.importorskip, ("kaldi_decoder", "kaldifst"))
    case, log_probs = random_case(seed), random_posteriors(seed, 20)
    with (tmp_path / "HLG.fst").open("wb") as file:
        write_fst(make_hlg(*case, TOKENS, 0.6, 1.0).fst, file)
    hlg = kaldifst.StdVectorFst.read(str(tmp_path / "HLG.fst"))
    theirs = kaldi_decoder.FasterDecoder(hlg, kaldi_decoder.FasterDecoderOptions())
    theirs.decode(kaldi_decoder.DecodableCtc(log_probs))
    _, _, words, weight = kaldifst.get_linear_symbol_sequence(theirs.get_best_path()[1])

    frames = make_emissions(log_probs, len(TOKENS))
    (path,) = BeamSearch(make_search_graph(*case, TOKENS)).search(frames, SearchOptions(0.6, 1.0))
    assert path.cost == pytest.approx(weight.value1 + weight.value2, abs=0.01)
    assert sorted(labels(path)) == sorted(words)  # under a unigram model, orders can tie


@pytest.mark.parametrize("favored", "詩思司私師絲斯獅施屍")
def test_each_of_ten_homophones_can_win(favored):
    characters, tokens = "詩思司私師絲斯獅施屍", ("<blk>", "si1")
    model = unigram_model({c: -1 if c == favored else -2 for c in characters})
    graph = make_search_graph(model, lexicon_of(*(f"{c} si1" for c in characters)), tokens)
    paths = BeamSearch(graph).search(clean_frames(["si1"], tokens), SearchOptions(), 10)
    assert paths[0].words == [favored]
    assert {path.words[0] for path in paths} == set(characters)


def test_a_blank_parts_two_of_a_token_and_without_it_they_are_one():
    tokens = ("<blk>", "ze6")
    searcher = BeamSearch(
        make_search_graph(unigram_model({"謝": -1}), lexicon_of("謝 ze6"), tokens)
    )
    for heard, words in (("ze6 <blk> ze6", ["謝", "謝"]), ("ze6 ze6 ze6", ["謝"])):
        assert (
            searcher.search(clean_frames(heard.split(), tokens), SearchOptions())[0].words == words
        )


def test_thousands_of_tied_homophones_outgrow_the_lattice_and_still_end():
    words, tokens = [f"w{n}" for n in range(5000)], ("<blk>", *(f"t{n}" for n in range(5000)))
    lexicon = lexicon_of(*(f"{w} {t}" for w, t in zip(words, tokens[1:], strict=True)))
    searcher = BeamSearch(
        make_search_graph(unigram_model(dict.fromkeys(words, -4)), lexicon, tokens)
    )
    posteriors = np.ones((20, len(tokens)))
    posteriors[1::2, 1:] = posteriors[0::2, 0] = 0
    paths = searcher.search(make_emissions(posteriors, len(tokens)), SearchOptions(), 20)
    assert len({tuple(path.words) for path in paths}) == 20
    assert {len(path.words) for path in paths} == {10}


def test_a_beam_that_loses_every_whole_word_is_widened():
    model = unigram_model({"long": -0.1, "short": -4})
    graph = make_search_graph(model, lexicon_of("long a b c", "short a"), TOKENS)
    posteriors = np.eye(len(TOKENS))[[1, 0, 0]]
    frames = make_emissions(posteriors, len(TOKENS))
    assert BeamSearch(graph).search(frames, SearchOptions(beam=5))[0].words == ["short"]


def test_audio_that_stops_within_a_word_keeps_the_words_before_it():
    model = unigram_model({"whole": -1, "cut": -1})
    graph = make_search_graph(model, lexicon_of("whole a", "cut b c"), TOKENS)
    frames = make_emissions(np.eye(len(TOKENS))[[1, 0, 2]], len(TOKENS))
    assert BeamSearch(graph).search(frames, SearchOptions())[0].words[0] == "whole"


def test_frames_that_no_path_reads_give_no_result():
    graph = make_search_graph(unigram_model({"w": -1}), lexicon_of("w a"), TOKENS)
    frames = make_emissions(np.eye(len(TOKENS))[[2, 0, 1]], len(TOKENS))
    assert BeamSearch(graph).search(frames, SearchOptions()) == []


def test_probabilities_their_logs_and_logits_are_the_same_frames():
    log_probs = random_posteriors(0, 6)
    forms = np.exp(log_probs), log_probs + 7.5, log_probs[None], np.asfortranarray(log_probs, "f8")
    for form in forms:
        assert make_emissions(form, len(TOKENS)).entry_costs == pytest.approx(-log_probs, abs=1e-4)


@pytest.mark.parametrize(
    ("posteriors", "message"),
    [
        (np.zeros((3, 4)), "4 columns"),
        (np.zeros((5, 9)), "transpose"),
        (np.zeros((2, 3, 5)), "array of its own"),
        (np.zeros((3, 5), int), "floating-point"),
        (np.zeros((MAX_FRAMES + 1, 5)), "split the audio"),
        (np.array([[0.0] * 5, [np.nan] * 5]) - 1, "frame 2 holds NaN"),
        (np.array([[0.2] * 5, [0.0] * 5]), "padding"),
    ],
)
def test_arrays_that_are_not_posteriors_are_refused(posteriors, message):
    with pytest.raises(UserError, match=message):
        make_emissions(posteriors, 5)
