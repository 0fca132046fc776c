"""Boosted MMI: move the Gaussians towards each transcript, and away from its rivals."""

from pathlib import Path

from lmforge.core.progress import track
from lmforge.kaldi.commands import Runner
from lmforge.kaldi.corpus import Corpus
from lmforge.kaldi.lang import HCLG, MODEL, SILENCE_ID, TREE, compile_hclg
from lmforge.kaldi.likelihood import ALIGNMENTS, FEATURES, System

ITERATIONS = 4
BOOST = 0.1  # of a rival's log score, for each frame that it has wrong
SMOOTHING_FRAMES = 400  # the weight of each Gaussian's earlier value
ACOUSTIC_SCALE = 0.1


def make_lattices(previous: System, corpus: Corpus, runner: Runner) -> None:
    """Write each utterance's rivals, boosted by their errors.

    They are found with a unigram, since a strong language model would hide the acoustic confusions.
    """
    for name in (MODEL, TREE):
        runner.copy(previous.folder / name, name)
    compile_hclg(runner, corpus.labeled_lexicon, corpus.make_unigram())
    runner.run_jobs(
        *previous.features.commands,
        f"gmm-latgen-faster --acoustic-scale={ACOUSTIC_SCALE} --beam=10 --lattice-beam=6 "
        f"--max-active=2000 {MODEL} {HCLG} ark:- ark:-",
        f"lattice-boost-ali --b={BOOST} --silence-phones={SILENCE_ID} {MODEL} ark:- "
        f"ark,s,cs:{previous.folder / ALIGNMENTS} ark:lattices.JOB",
    )


def train_mmi(previous: System, lattices: Path, runner: Runner) -> None:
    """Write MODEL and TREE, by extended Baum-Welch updates over the lattices in a folder."""
    for name in (MODEL, TREE):
        runner.copy(previous.folder / name, name)
    runner.run_jobs(*previous.features.commands, output=FEATURES)
    runner.run_jobs(f"ali-to-post ark:{previous.folder / ALIGNMENTS} ark:tmp/transcripts.JOB")
    for _ in track(range(ITERATIONS)):
        runner.run_jobs(
            f"gmm-rescore-lattice {MODEL} ark:{lattices}/lattices.JOB ark,s,cs:{FEATURES} ark:-",
            f"lattice-to-post --acoustic-scale={ACOUSTIC_SCALE} ark:- ark:-",
            "sum-post --scale1=-1 --drop-frames=true ark:- ark,s,cs:tmp/transcripts.JOB ark:-",
            f"gmm-acc-stats2 {MODEL} ark:{FEATURES} ark,s,cs:- tmp/numerator.JOB "
            "tmp/denominator.JOB",
        )
        for side in ("tmp/numerator", "tmp/denominator"):
            runner.run(f"gmm-sum-accs {side} {runner.list_jobs(f'{side}.JOB')}")
        stats = "tmp/numerator tmp/denominator"
        runner.run(
            f"gmm-est-gaussians-ebw --binary=true --tau={SMOOTHING_FRAMES} {MODEL} {stats} {MODEL}"
        )
        runner.run(f"gmm-est-weights-ebw --binary=true {MODEL} {stats} {MODEL}")
