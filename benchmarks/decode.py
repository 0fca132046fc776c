"""The bundled search against kaldi-decoder on the exported graph, with simulated posteriors.

Both have the same beam and scales, and give the best path only. A search error is a result that
costs more than the best that either finds, with this beam or one half as wide again.
"""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import kaldi_decoder
import kaldifst
import numpy as np

from benchmarks.harness import LMFORGE, Bench, Row
from lmforge.asr.text_input import load_text_recognizers, make_text_set
from lmforge.asr.utterances import sample_texts
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import SIMULATED, get_default_scales
from lmforge.core.arrays import Float32s
from lmforge.decode.beam_search import BEAM, MAX_ACTIVE, BeamSearch, SearchOptions
from lmforge.decode.emissions import make_emissions
from lmforge.graph.lg import SearchGraph

UTTERANCES = 1000
RUNS = 3
TIE = 0.01  # costs are sums of 32-bit floats

RECIPE = """\
[sources.queries]
path = "{data}/queries/hk_trends_train.tsv"
column = 1

[sources.wikipedia]
path = "wikipedia.txt"
prose = true

[model]
size = 1_000_000

[rescoring]
units = []

[evaluate]
decode = 0
"""


class Best(NamedTuple):
    """The words of the best path that a search found, and its cost in nats."""

    words: list[str]
    cost: float


Search = Callable[[Float32s], Best]


def run(bench: Bench) -> Iterator[Row]:
    """Make a build of a million n-grams, and compare the two searches on it."""
    bench.write("wikipedia.txt", list(bench.lines("text/yue_wikipedia.txt.gz"))[::8])
    bench.write("decode.toml", [RECIPE.format(data=bench.data.resolve())])
    bench.run(f"{LMFORGE} build decode.toml -o decode")
    yield from compare(bench, BuildDir(bench.work / "decode"), UTTERANCES)


def compare(bench: Bench, build: BuildDir, count: int) -> Iterator[Row]:
    """Yield the time and search errors of each decoder, on `count` test queries."""
    scales = get_default_scales(SIMULATED)
    baked = f"--lm-scale {scales.lm_scale} --insertion-bonus {scales.insertion_bonus}"
    bench.run(f"{LMFORGE} export {build.path} --for sherpa-onnx {baked} -o hlg")
    hlg = kaldifst.StdVectorFst.read(str(bench.work / "hlg/HLG.fst"))

    recognizer = load_text_recognizers(build, rescore=False)[SIMULATED]
    graph = recognizer.decoder.graph
    spoken = build.processor.normalizer.spoken_each(bench.lines("queries/hk_trends_test.txt"))
    texts = sample_texts([text for text in spoken if isinstance(text, str)], count)
    utterances = make_text_set(recognizer, texts).utterances
    posteriors = [-utterance.prepare().entry_costs for utterance in utterances]

    options = SearchOptions(scales.lm_scale, scales.insertion_bonus)
    searches = make_bundled_search(graph, options), make_kaldi_search(hlg, graph)
    wide = make_bundled_search(graph, options._replace(beam=1.5 * BEAM, max_active=10 * MAX_ACTIVE))
    ours, theirs, widest = ([s(each) for each in posteriors] for s in (*searches, wide))
    runs = [[time_search(search, posteriors) for search in searches] for _ in range(RUNS)]
    mine, peer = map(statistics.median, zip(*runs, strict=True))

    lowest = np.min([[best.cost for best in found] for found in (ours, theirs, widest)], axis=0)
    missed = [np.sum([best.cost for best in found] > lowest + TIE) for found in (ours, theirs)]
    same = sum(a.words == b.words for a, b in zip(ours, theirs, strict=True))
    yield Row(
        f"Decode {len(texts):,} queries from simulated posteriors, beam {BEAM:g}",
        f"{mine:.2f} s, {missed[0]} search errors",
        f"kaldi-decoder: {peer:.2f} s, {missed[1]} search errors",
        f"{peer / mine:.1f} times as fast; the same words for {same / len(texts):.1%}",
    )


def make_bundled_search(graph: SearchGraph, options: SearchOptions) -> Search:
    searcher = BeamSearch(graph)

    def search(log_probs: Float32s) -> Best:
        paths = searcher.search(make_emissions(log_probs, len(graph.tokens)), options)
        return Best(paths[0].words, paths[0].cost) if paths else Best([], np.inf)

    return search


def make_kaldi_search(hlg: kaldifst.StdVectorFst, graph: SearchGraph) -> Search:
    options = kaldi_decoder.FasterDecoderOptions(beam=BEAM, max_active=MAX_ACTIVE)
    decoder = kaldi_decoder.FasterDecoder(hlg, options)

    def search(log_probs: Float32s) -> Best:
        decoder.decode(kaldi_decoder.DecodableCtc(log_probs))
        _, _, labels, weight = kaldifst.get_linear_symbol_sequence(decoder.get_best_path()[1])
        cost = weight.value1 + weight.value2 if decoder.reached_final() else np.inf
        return Best(graph.words_of(labels), cost)

    return search


def time_search(search: Search, posteriors: Sequence[Float32s]) -> float:
    start = time.perf_counter()
    for log_probs in posteriors:
        search(log_probs)
    return time.perf_counter() - start
