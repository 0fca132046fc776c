"""The maximum-likelihood stages of training: Viterbi re-estimation, trees, LDA and STC.

Each fills its runner's folder with a MODEL, its TREE, and each job's alignments and their scores.
"""

import math
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from lmforge.core.progress import track
from lmforge.kaldi.commands import Runner
from lmforge.kaldi.features import PITCH_DIMENSION, PLP_DIMENSION, Features
from lmforge.kaldi.lang import MODEL, SILENCE_ID, TRANSITION_SCALES, TREE

TRANSFORM = "transform.mat"
ALIGNMENTS = "ali.JOB"
SCORES = "scores.JOB"
FEATURES = "tmp/features.JOB"

LDA_DIMENSION = 40
GAUSSIANS_PER_LEAF = 8
GAUSSIANS_PER_MONOPHONE_LEAF = 2  # that is, per leaf that the triphones' tree would have
FLAT_START_ITERATIONS = 12
STC_ITERATIONS = 4


class System(NamedTuple):
    """A trained stage: its folder, as a path from another stage's, and its features."""

    folder: Path
    features: Features


@dataclass(frozen=True)
class Trainer:
    """The stages for one corpus.

    Attributes:
        lang: The folder that `Corpus.write_lang` filled.
        frames: The length of the corpus. The model grows as its square root.
        triphones: Whether phones depend on their neighbours.
    """

    lang: Path
    frames: int
    triphones: bool = False

    @property
    def leaves(self) -> int:
        """The most tied states that the tree may have."""
        return math.isqrt(self.frames)

    @property
    def gaussians(self) -> int:
        """The most Gaussians that the model may have."""
        return self.leaves * (
            GAUSSIANS_PER_LEAF if self.triphones else GAUSSIANS_PER_MONOPHONE_LEAF
        )

    def train_monophones(self, features: Features, runner: Runner) -> None:
        """Train from a flat start: on the shortest utterances at first, and then on all."""
        runner.run_jobs(*features.commands, output=FEATURES)
        dimension = 3 * (PLP_DIMENSION + (PITCH_DIMENSION if features.pitch else 0))
        runner.run(
            f"gmm-init-mono --train-feats=ark:tmp/features.0 {self.lang}/topo {dimension} "
            f"{MODEL} {TREE}"
        )
        self._compile_graphs(runner, "text-flat", "L-flat.fst")
        runner.run_jobs(
            f"align-equal-compiled ark:tmp/graphs.JOB ark,s,cs:{FEATURES} ark:{ALIGNMENTS}"
        )
        _update(runner)
        self._compile_graphs(runner, "text-short")
        for iteration in track(range(FLAT_START_ITERATIONS)):
            _align(runner)
            _update(runner, self.gaussians // 3 * iteration // FLAT_START_ITERATIONS)
        self._reestimate(runner, iterations=8, realign=(0, 4), start=self.gaussians // 3)

    def train_tree(self, previous: System, features: Features, runner: Runner) -> None:
        """Train a new model on these features, from an earlier one's alignments."""
        old_model = previous.folder / MODEL
        old_alignments = previous.folder / ALIGNMENTS
        context = "" if self.triphones else "--context-width=1 --central-position=0"
        runner.run_jobs(*features.commands, output=FEATURES)
        runner.run_jobs(
            f"acc-tree-stats --ci-phones={SILENCE_ID} {context} {old_model} ark:{FEATURES} "
            f"ark,s,cs:{old_alignments} tmp/contexts.JOB"
        )
        runner.run(f"sum-tree-stats tmp/contexts {runner.list_jobs('tmp/contexts.JOB')}")
        if self.triphones:
            self._build_tree(runner)
        else:
            runner.copy(previous.folder / TREE, TREE)
        runner.run(f"gmm-init-model {TREE} tmp/contexts {self.lang}/topo {MODEL}")
        runner.run_jobs(
            f"convert-ali {old_model} {MODEL} {TREE} ark:{old_alignments} ark:{ALIGNMENTS}"
        )
        self._reestimate(runner, iterations=14, realign=(4, 9), start=self.gaussians // 6)

    def train_lda(self, previous: System, runner: Runner) -> None:
        """Write the TRANSFORM of spliced frames that best separates the states, and retrain."""
        spliced = replace(previous.features, spliced=True)
        _write_speech_posteriors(runner, previous.folder)
        runner.run_jobs(
            *spliced.commands,
            f"acc-lda --rand-prune=4 {previous.folder / MODEL} ark:- ark,s,cs:tmp/speech.JOB "
            "tmp/lda.JOB",
        )
        runner.run(f"est-lda --dim={LDA_DIMENSION} {TRANSFORM} {runner.list_jobs('tmp/lda.JOB')}")
        self.train_tree(previous, replace(spliced, transform=TRANSFORM), runner)

    def train_stc(self, previous: System, runner: Runner) -> None:
        """Write a TRANSFORM that also rotates the features to suit diagonal covariances."""
        features = replace(previous.features, transform=TRANSFORM)
        if previous.features.transform:
            runner.copy(previous.features.transform, TRANSFORM)

        def rotate(iteration: int) -> None:
            if iteration >= STC_ITERATIONS:
                return
            _write_speech_posteriors(runner, Path())
            runner.run_jobs(
                f"gmm-acc-mllt --rand-prune=8 {MODEL} ark:{FEATURES} ark,s,cs:tmp/speech.JOB "
                "tmp/stc.JOB"
            )
            runner.run(f"est-mllt tmp/rotation {runner.list_jobs('tmp/stc.JOB')}")
            runner.run(f"gmm-transform-means tmp/rotation {MODEL} {MODEL}")
            if (runner.folder / TRANSFORM).exists():
                runner.run(f"compose-transforms tmp/rotation {TRANSFORM} {TRANSFORM}")
            else:
                runner.copy("tmp/rotation", TRANSFORM)
            runner.run_jobs(*features.commands, output=FEATURES)

        self.resume(previous, previous.features, runner, before_update=rotate)

    def resume(
        self,
        previous: System,
        features: Features,
        runner: Runner,
        before_update: Callable[[int], None] = lambda _: None,
    ) -> None:
        """Train an earlier model further, on features that have changed a little."""
        for name in (MODEL, TREE, *runner.list_jobs(ALIGNMENTS).split()):
            runner.copy(previous.folder / name, name)
        runner.run_jobs(*features.commands, output=FEATURES)
        self._reestimate(runner, 6, (3,), self.gaussians, before_update)

    def _build_tree(self, runner: Runner) -> None:
        """Write TREE, which asks about phones that sound alike, and about tones."""
        clustered = runner.run(f"cluster-phones tmp/contexts {self.lang}/sets -")
        extra = (runner.folder / self.lang / "questions").read_bytes()
        runner.run(f"compile-questions {self.lang}/topo - tmp/questions", stdin=[clustered, extra])
        runner.run(
            f"build-tree --max-leaves={self.leaves} tmp/contexts {self.lang}/roots tmp/questions "
            f"{self.lang}/topo {TREE}"
        )

    def _compile_graphs(self, runner: Runner, text: str = "text", lexicon: str = "L.fst") -> None:
        runner.run_jobs(
            f"compile-train-graphs {TREE} {MODEL} {self.lang / lexicon} "
            f"ark:{self.lang / text}.JOB ark:tmp/graphs.JOB"
        )

    def _reestimate(
        self,
        runner: Runner,
        iterations: int,
        realign: Container[int],
        start: int,
        before_update: Callable[[int], None] = lambda _: None,
    ) -> None:
        """Train on all the utterances while the Gaussians grow from `start`, and align them."""
        self._compile_graphs(runner)
        growing = iterations * 3 // 4
        for iteration in track(range(iterations)):
            if iteration in realign:
                _align(runner)
            before_update(iteration)
            added = (self.gaussians - start) * (iteration + 1) // growing
            _update(runner, start + added if iteration < growing else 0)
        _align(runner)


def _align(runner: Runner) -> None:
    runner.run_jobs(
        f"gmm-align-compiled {TRANSITION_SCALES} --acoustic-scale=0.1 --beam=10 --retry-beam=40 "
        f"{MODEL} ark:tmp/graphs.JOB ark,s,cs:{FEATURES} ark:{ALIGNMENTS} ark,t:{SCORES}"
    )


def _update(runner: Runner, gaussians: int = 0) -> None:
    """Re-estimate the model from the alignments, and split its Gaussians up to this number."""
    runner.run_jobs(f"gmm-acc-stats-ali {MODEL} ark:{FEATURES} ark,s,cs:{ALIGNMENTS} tmp/stats.JOB")
    runner.run(
        f"gmm-sum-accs - {runner.list_jobs('tmp/stats.JOB')}",
        f"gmm-est --mix-up={gaussians} --power=0.25 {MODEL} - tmp/next.mdl",
    )
    (runner.folder / "tmp/next.mdl").replace(runner.folder / MODEL)


def _write_speech_posteriors(runner: Runner, stage: Path) -> None:
    """Write a stage's alignments as posteriors, in which silence has no weight."""
    runner.run_jobs(
        f"ali-to-post ark:{stage / ALIGNMENTS} ark:-",
        f"weight-silence-post 0 {SILENCE_ID} {stage / MODEL} ark:- ark:tmp/speech.JOB",
    )
