"""The candidate edits of a recognised line, from every source, with the evidence for each."""

from collections.abc import Sequence
from itertools import starmap
from operator import eq
from typing import NamedTuple

import numpy as np

from lmforge.builds.folder import BuildDir
from lmforge.builds.graphs import load_or_compile_graph
from lmforge.core.arrays import Float64s
from lmforge.correction.channel import Channel, Heard
from lmforge.correction.clauses import Clause, convert_script, list_words, split_clauses
from lmforge.correction.confusions import Confusions
from lmforge.correction.edits import Edit, find_edits, fold_spellings, is_writable
from lmforge.correction.features import Candidate, FeatureExtractor
from lmforge.correction.names import NameSpotter
from lmforge.correction.search import search_edits
from lmforge.decode.beam_search import BeamSearch
from lmforge.lexicon.phones import get_phone_set

MAX_ALTERNATIVES = 20


class ClauseCandidates(NamedTuple):
    """A clause's candidates in the order of their first words, and a row of features for each."""

    clause: Clause
    words: tuple[str, ...]
    candidates: list[Candidate]
    features: Float64s


class CandidateFinder:
    """Finds and describes the edits that a build suggests for a line. Threads may share one."""

    def __init__(self, build: BuildDir) -> None:
        build.locale.require_han("correction")
        phones = get_phone_set(build.locale)
        graph = load_or_compile_graph(build, phones)
        self.normalizer = build.processor.normalizer
        self._search = BeamSearch(graph)
        self._channel = Channel(phones, graph.tokens, build.lexicon())
        self._names = NameSpotter(build.names(), self._channel)
        self._extractor = FeatureExtractor(build.rescorers(), self._channel, build.locale)

    def find(
        self, hypotheses: Sequence[str], confusions: Confusions
    ) -> tuple[str, list[ClauseCandidates]]:
        """Return the best hypothesis in the locale's script, and each of its clauses' candidates.

        Args:
            hypotheses: A recogniser's n-best list, best first. It has at least one text.
            confusions: That recogniser's known mistakes, which are candidates too.
        """
        line = convert_script(hypotheses[0], self.normalizer.locale)
        clauses = split_clauses(line, self.normalizer)
        alternatives = [
            list_words(text, self.normalizer) for text in hypotheses[1 : MAX_ALTERNATIVES + 1]
        ]
        found = []
        for clause, ranks in zip(clauses, _rank_edits(clauses, alternatives), strict=True):
            heard = self._channel.hear([word.text for word in clause])
            matches = self._names.find(heard)
            named = {match.edit.trim(heard.words): match for match in reversed(matches)}
            searched = self._extractor.keep_promising(heard, self._find_searched(heard))
            listed = (edit for edit in ranks if not _respells(edit, heard))
            suggested = {*searched, *named, *listed}
            candidates = [
                Candidate(
                    edit,
                    named.get(edit),
                    ranks.get(edit, []),
                    len(alternatives),
                    is_only_confusion=edit not in suggested,
                )
                for edit in sorted({*suggested, *confusions.propose(heard.words)})
                if _is_audible(edit, heard) and is_writable(edit, clause, line)
            ]
            features = self._extractor.extract(heard, candidates, matches)
            found.append(ClauseCandidates(clause, heard.words, candidates, features))
        return line, found

    def is_known(self, text: str) -> bool:
        """Return whether the build's model holds a short text, which is therefore no secret."""
        return self._extractor.is_known(text)

    def _find_searched(self, heard: Heard) -> list[Edit]:
        """Return the graph's edits, less those that only respell or that spell out letters."""
        return [
            edit
            for edit in search_edits(self._search, heard)
            if not _respells(edit, heard) and not any(map(_is_letter, edit.words))
        ]


def _rank_edits(
    clauses: Sequence[Clause], alternatives: Sequence[Sequence[str]]
) -> list[dict[Edit, list[int]]]:
    """Return the alternatives' edits of each clause, with the ranks of those that make them."""
    words = [word.text for clause in clauses for word in clause]
    offsets = np.cumsum([0, *map(len, clauses)])
    ranks: list[dict[Edit, list[int]]] = [{} for _ in clauses]
    for rank, alternative in enumerate(alternatives if clauses else (), 1):
        for edit in set(find_edits(words, alternative)):
            index = int(np.searchsorted(offsets[1:-1], edit.start, side="right"))
            if edit.end <= offsets[index + 1]:
                ranks[index].setdefault(edit.shift(-int(offsets[index])), []).append(rank)
    return ranks


def _respells(edit: Edit, heard: Heard) -> bool:
    """Return whether any of an edit's words only swaps one right spelling for another."""
    replaced = heard.words[edit.start : edit.end]
    folded = zip(fold_spellings(replaced), fold_spellings(edit.words), strict=False)
    written = zip(replaced, edit.words, strict=False)
    return sum(starmap(eq, folded)) > sum(starmap(eq, written))


def _is_letter(word: str) -> bool:
    return len(word) == 1 and word.isascii()


def _is_audible(edit: Edit, heard: Heard) -> bool:
    """Return whether an edit changes something, and only words that have a reading."""
    if edit.start == edit.end:
        return bool(edit.words)
    return all(heard.starts[index] < heard.starts[index + 1] for index in range(*edit[:2]))
