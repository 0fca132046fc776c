"""Train a GMM-HMM: its stages in order, each of which starts from the last that was run."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from lmforge.kaldi import vtln
from lmforge.kaldi.archives import parse_table
from lmforge.kaldi.commands import JOB, Runner
from lmforge.kaldi.corpus import Corpus
from lmforge.kaldi.features import FRAME_SECONDS, Features, compute_pitch, compute_plp
from lmforge.kaldi.lang import MODEL, TREE
from lmforge.kaldi.likelihood import SCORES, TRANSFORM, System, Trainer
from lmforge.kaldi.mmi import make_lattices, train_mmi
from lmforge.kaldi.model import Steps
from lmforge.kaldi.workspace import Workspace

UBM_SECONDS = 1500  # of the speech, to which the UBM of VTLN is fitted


@dataclass(frozen=True)
class TrainedParts:
    """The files of a model by their names, and the keys of the recordings that it aligned."""

    files: dict[str, Path]
    aligned: set[str]


def train_stages(workspace: Workspace, corpus: Corpus, steps: Steps) -> TrainedParts:
    """Run the steps that are asked for, or find them done.

    Raises:
        UserError: One of Kaldi's programs is missing, or has failed.
    """
    step = workspace.run_step
    features = _extract_features(workspace, corpus, steps.pitch)
    lang = step("Writing the transcripts", corpus.write_lang, corpus.phones, corpus.transcripts)
    trainer = Trainer(lang, round(corpus.seconds / FRAME_SECONDS))
    files = {}

    make = partial(trainer.train_monophones, features)
    system = System(step("Training monophones", make, trainer, features), features)
    if steps.triphones:
        trainer = replace(trainer, triphones=True)
        make = partial(trainer.train_tree, system, features)
        system = System(step("Training triphones", make, system), features)
    if steps.lda:
        folder = step("Training with LDA", partial(trainer.train_lda, system), system)
        features = replace(features, spliced=True, transform=f"{folder}/{TRANSFORM}")
        system = System(folder, features)
    if steps.stc:
        folder = step("Training with STC", partial(trainer.train_stc, system), system)
        features = replace(features, transform=f"{folder}/{TRANSFORM}")
        system = System(folder, features)
    if steps.vtln:
        folder = step("Choosing each clip's warp", partial(_warp, corpus), corpus.audio_digest)
        files[vtln.UBM] = folder / vtln.UBM
        features = replace(features, plp=f"{folder}/plp.JOB")
        make = partial(trainer.resume, system, features)
        system = System(step("Training with VTLN", make, system, features), features)
    final = system.folder
    if steps.mmi:
        lattices = step("Making lattices for MMI", partial(make_lattices, system, corpus), system)
        final = step("Training with boosted MMI", partial(train_mmi, system, lattices), system)

    files |= {name: final / name for name in (MODEL, TREE)}
    if features.transform:
        files[TRANSFORM] = Path(features.transform)
    scores = workspace.locate(system.folder).glob(SCORES.replace(JOB, "*"))
    return TrainedParts(
        {name: workspace.locate(path) for name, path in files.items()},
        {key for file in scores for key in parse_table(file.read_bytes())},
    )


def _extract_features(workspace: Workspace, corpus: Corpus, pitch: bool) -> Features:
    """Return the features that training starts with. Every phone set shares them."""
    make = partial(compute_plp, waves=corpus.read_waves, output="plp.JOB")
    plp = f"{workspace.run_step('Computing PLP', make, corpus.audio_digest)}/plp.JOB"
    if not pitch:
        return Features(plp)
    make = partial(compute_pitch, waves=corpus.read_waves, output="pitch.JOB")
    return Features(
        plp, f"{workspace.run_step('Computing pitch', make, corpus.audio_digest)}/pitch.JOB"
    )


def _warp(corpus: Corpus, runner: Runner) -> None:
    """Write the UBM of VTLN, and the cepstra of each clip with its own warp."""
    sample = {each.key: each.read_wave() for each in corpus.sample(UBM_SECONDS)}
    vtln.train_ubm(replace(runner, jobs=1), sample)
    keys = [each.key for each in corpus.recordings]
    vtln.save_warps(runner, "warps", vtln.estimate_warps(runner, keys, corpus.read_waves))
    compute_plp(runner, corpus.read_waves, "plp.JOB", "warps")
