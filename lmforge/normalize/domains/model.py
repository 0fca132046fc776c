"""The domain splitter's network, its file, and the best path through a name."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import IO

import numpy as np

from lmforge.core.arrays import Float32s
from lmforge.core.zstandard import compress, open_compressed
from lmforge.normalize.domains.features import GAP, Knowledge, Spans, describe
from lmforge.normalize.script.variants import TABLES

WORD = 0
ACRONYM = 1
MAX_ACRONYM_LENGTH = 6  # longer ones are two in a row
_PATTERN_UNIT = 0.02


@dataclass(frozen=True)
class Network:
    """The scorer of spans: a ReLU network over dense features, plus hashed patterns' weights."""

    layers: list[Float32s]  # [inputs + 1, outputs] each: the last row is the bias
    pattern_weights: Float32s  # [slot, WORD or ACRONYM]

    def activations(self, features: Float32s) -> list[Float32s]:
        """Return the input of each layer, and then the output of the last."""
        values = [features]
        for layer in self.layers:
            output = values[-1] @ layer[:-1] + layer[-1]
            values.append(output if layer is self.layers[-1] else np.maximum(output, 0))
        return values

    def scores(self, spans: Spans, output: Float32s) -> Float32s:
        """Return the scores [span, WORD or ACRONYM], given the last layer's output."""
        scores: Float32s = output + self.pattern_weights.take(spans.patterns.T, axis=0).sum(axis=0)
        lengths = spans.ends - spans.starts
        scores[(lengths == 1) | (lengths > MAX_ACRONYM_LENGTH), ACRONYM] = -np.inf
        return scores


@dataclass(frozen=True)
class Splitter:
    """A semi-Markov model that splits domain names, with the word statistics that it uses."""

    known: Knowledge
    network: Network

    def split(self, runs: Sequence[str], frequencies: Mapping[str, float]) -> list[list[str]]:
        """Return the best split of each run of letters into words and single letters.

        Args:
            runs: Each has only a to z.
            frequencies: Zipf frequencies of the user's own words.
        """
        spans = describe(runs, self.known, frequencies)
        # In double precision, lest the rounding of a batch's matrix products change a split.
        output = self.network.activations(spans.features.astype(np.float64))[-1]
        scores = self.network.scores(spans, output)
        letters = GAP.join(runs)
        firsts = list(accumulate((len(run) + len(GAP) for run in runs[:-1]), initial=0))
        best = [-math.inf] * (len(letters) + 1)
        for first in firsts:
            best[first] = 0.0
        backpointers = [(0, False)] * len(best)
        is_acronym = scores[:, ACRONYM] > scores[:, WORD]
        columns = (spans.starts, spans.ends, np.maximum(*scores.T), is_acronym)
        for start, end, score, spelled in zip(*map(np.ndarray.tolist, columns), strict=True):
            if best[start] + score > best[end]:
                best[end] = best[start] + score
                backpointers[end] = (start, spelled)

        splits = []
        for first, run in zip(firsts, runs, strict=True):
            words: list[str] = []
            end = first + len(run)
            while end > first:
                start, spelled = backpointers[end]
                words[:0] = letters[start:end] if spelled else [letters[start:end]]
                end = start
            splits.append(words)
        return splits


@cache
def load_shipped_splitter() -> Splitter:
    """Return the shipped splitter, which is loaded once."""
    with (TABLES / "domains.npz.zst").open("rb") as file:
        return read_splitter(file)


def write_splitter(splitter: Splitter, file: IO[bytes]) -> None:
    """Write a splitter to a binary file, as an .npz archive in Zstandard.

    Arrays go column by column, and sorted numbers as differences, which compresses better.
    """
    known = splitter.known
    network = splitter.network
    patterns = np.rint(network.pattern_weights / _PATTERN_UNIT).clip(-127, 127)
    archive = io.BytesIO()
    np.savez(
        archive,
        *network.layers,
        patterns=patterns.astype(np.int8),
        words=known.words[:, None].view(np.uint8).T.copy(),
        facts=known.facts.T.copy(),
        pairs=np.diff(known.pairs, prepend=0)[:, None].view(np.uint8).T.copy(),
        affinities=known.affinities,
        letter_costs=known.letter_costs,
    )
    file.write(compress(archive.getvalue()))


def read_splitter(file: IO[bytes]) -> Splitter:
    """Return the splitter that `write_splitter` wrote to a binary file."""
    with np.load(open_compressed(file.read())) as arrays:
        words = arrays["words"].T.copy()
        known = Knowledge(
            words=words.view(f"S{words.shape[1]}").ravel(),
            facts=arrays["facts"].T,
            pairs=np.cumsum(arrays["pairs"].T.copy().view("<i8")),
            affinities=arrays["affinities"],
            letter_costs=arrays["letter_costs"],
        )
        layers = [arrays[name] for name in sorted(arrays) if name.startswith("arr_")]
        return Splitter(known, Network(layers, arrays["patterns"] * np.float32(_PATTERN_UNIT)))
