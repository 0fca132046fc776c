"""The decoder for CTC posteriors, whose first pass is a beam search over LG."""

from collections.abc import Callable, Sequence

from lmforge.core.arrays import Int64s
from lmforge.core.han import join_words
from lmforge.decode.alignment import align_tokens
from lmforge.decode.beam_search import BEAM, BeamSearch, LatticePath, SearchOptions
from lmforge.decode.decoder import RESCORE_NBEST, Decoder
from lmforge.decode.emissions import Emissions
from lmforge.decode.rescoring import Rescorer
from lmforge.decode.scales import Scales
from lmforge.graph.lexicon_fst import LabeledLexicon
from lmforge.graph.lg import SearchGraph, compile_graph
from lmforge.ngram.model import NgramModel


class CtcDecoder(Decoder[Emissions]):
    """A `Decoder` of emissions, over the graph LG. Threads may share it."""

    def __init__(
        self,
        graph: SearchGraph,
        rescorers: Sequence[Rescorer] = (),
        labeled_lexicon: LabeledLexicon | None = None,
        text: Callable[[list[str]], str] = join_words,
        beam: float = BEAM,
    ) -> None:
        super().__init__(rescorers, labeled_lexicon, text, beam)
        self.graph = graph
        self._search = BeamSearch(graph)
        self._labeled_lexicon = labeled_lexicon

    def with_model(self, model: NgramModel, rescorers: Sequence[Rescorer] = ()) -> "CtcDecoder":
        """Return a decoder with this one's lexicon, and other models of the same vocabulary."""
        assert self._labeled_lexicon, "a new graph needs the lexicon"
        graph = compile_graph(model, self._labeled_lexicon.disambiguated())
        return CtcDecoder(graph, rescorers, self._labeled_lexicon, self._join_words, self._beam)

    def _find_paths(
        self, heard: Emissions, scales: Scales, depth: int, within: float
    ) -> list[LatticePath]:
        if depth > RESCORE_NBEST:  # a long list was asked for, so keep all that the beam allows
            within = self._beam
        options = SearchOptions(
            scales.lm_scale, scales.insertion_bonus, self._beam, lattice_beam=within
        )
        return self._search.search(heard, options, depth)

    def _align_tokens(self, path: LatticePath, heard: Emissions) -> tuple[Int64s, Int64s]:
        return align_tokens(heard.entry_costs, path.tokens)

    def _count_words_started(self, label: int) -> int:
        return int(self.graph.words_started[label])
