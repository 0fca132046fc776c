"""The decoder for a GMM-HMM: Kaldi's lattice search over HCLG, then lmforge's n-best rescoring."""

import shutil
import weakref
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

import numpy as np

from lmforge.builds.folder import BuildDir
from lmforge.core.arrays import Float32s, Int64s
from lmforge.core.cpu_time import measure_cpu_time
from lmforge.decode.beam_search import BEAM, LatticePath
from lmforge.decode.decoder import Decoder
from lmforge.decode.rescoring import Rescorer
from lmforge.decode.scales import Scales
from lmforge.kaldi.archives import format_matrix, parse_table
from lmforge.kaldi.commands import Runner
from lmforge.kaldi.graph import install_graph
from lmforge.kaldi.lang import HCLG, MODEL
from lmforge.kaldi.model import CLIP, GmmModel

NBEST = 200  # long, since the first pass has only a small language model
ACOUSTIC_SCALE = 1 / 12  # frames overlap, so their likelihoods overstate the evidence
MAX_ACTIVE = 3000
LATTICE_BEAM = 6.0


class FirstPass(NamedTuple):
    """The n-best list of Kaldi's search. It is found once, and any scales then only reorder it.

    Attributes:
        paths: Their tokens are phones, and their acoustic costs have ACOUSTIC_SCALE applied.
        phone_ends: For each path's words, the frame after each of its phones.
        seconds: The CPU time that the search took.
    """

    paths: list[LatticePath]
    phone_ends: dict[tuple[str, ...], Int64s]
    seconds: float


class GmmDecoder(Decoder[FirstPass]):
    """A build's decoder for a GMM-HMM. Threads may share it.

    It keeps its own copies of the model and the graph, in a temporary folder.

    Raises:
        UserError: The build is damaged, or Kaldi cannot compile its graph.
    """

    def __init__(
        self, build: BuildDir, model: GmmModel, rescorers: Sequence[Rescorer], beam: float = BEAM
    ) -> None:
        self._folder = Path(mkdtemp(prefix="lmforge-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        labeled_lexicon = install_graph(self._folder, build, model)
        super().__init__(rescorers, labeled_lexicon, build.processor.tokenizer.text, beam)
        self._words = labeled_lexicon.words

    def run_first_pass(self, features: Float32s, nbest: int = 1) -> FirstPass:
        """Search HCLG for one utterance's best NBEST word sequences, or `nbest` if that is more.

        Raises:
            UserError: One of Kaldi's programs is missing, or has failed.
        """
        if not len(features):
            return FirstPass([], {}, 0.0)
        start = measure_cpu_time()
        scale = f"--acoustic-scale={ACOUSTIC_SCALE}"
        with TemporaryDirectory(dir=self._folder) as folder:
            printed = Runner(Path(folder)).run(
                f"gmm-latgen-faster {scale} --beam={self._beam} --max-active={MAX_ACTIVE} "
                f"--lattice-beam={LATTICE_BEAM} --allow-partial=true "
                f"../{MODEL} ../{HCLG} ark:- ark:-",
                f"lattice-to-nbest {scale} --n={max(nbest, NBEST)} ark:- ark:-",
                "nbest-to-linear ark:- ark:- ark,t:words ark,t:graph ark,t:acoustic",
                f"ali-to-phones --write-lengths=true ../{MODEL} ark:- ark,t:-",
                stdin=[format_matrix(CLIP, features)],
            )
            outputs, graph_costs, acoustic_costs = (
                parse_table(Path(folder, name).read_bytes())
                for name in ("words", "graph", "acoustic")
            )
        paths = []
        phone_ends = {}
        for key, fields in parse_table(printed).items():  # phone length ; phone length ; ...
            labels = list(map(int, outputs[key]))
            words = [self._words[label] for label in labels]
            acoustic = ACOUSTIC_SCALE * float(*acoustic_costs[key])
            graph = float(*graph_costs[key])
            arcs = [(label, 0.0) for label in labels]
            phones = tuple(map(int, fields[::3]))
            paths.append(LatticePath(arcs, phones, words, acoustic + graph, acoustic, graph))
            phone_ends[tuple(words)] = np.cumsum(list(map(int, fields[1::3])))
        return FirstPass(paths, phone_ends, measure_cpu_time() - start)

    def _find_paths(
        self, heard: FirstPass, scales: Scales, depth: int, within: float
    ) -> list[LatticePath]:
        def scale(path: LatticePath) -> LatticePath:
            bonus = scales.insertion_bonus * len(path.words)
            return path._replace(cost=path.acoustic + scales.lm_scale * path.graph - bonus)

        return sorted(map(scale, heard.paths), key=lambda path: path.cost)

    def _align_tokens(self, path: LatticePath, heard: FirstPass) -> tuple[Int64s, Int64s]:
        ends = heard.phone_ends[tuple(path.words)]
        return np.append(0, ends[:-1]), ends
