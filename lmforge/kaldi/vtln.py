"""Vocal tract length normalisation: choose for each clip a warp of the frequency axis.

The best warp makes the clip likeliest under one mixture of Gaussians for all speech, the UBM. So it
needs no transcript and no first decoding. While choosing, each warp is stood in for by a linear
transform of the features. The cepstra are then computed again, with the real one.
"""

from collections.abc import Sequence
from pathlib import Path

from lmforge.core.progress import track
from lmforge.core.threads import map_in_parallel
from lmforge.kaldi.commands import Runner
from lmforge.kaldi.features import PLP_DIMENSION, Features

UBM = "vtln.ubm"
TRANSFORMS = "vtln.lvtln"
WARPS = tuple(round(0.8 + 0.02 * step, 2) for step in range(21))
UBM_GAUSSIANS = 128
UBM_ROUNDS = 2  # in which it is fitted again, to speech that it has normalised
WARP_PASSES = 2  # the Gaussians that fit unwarped speech understate a large warp


def train_transforms(runner: Runner, waves: Sequence[bytes]) -> None:
    """Write TRANSFORMS, which best imitate each warp on these few clips."""

    def compute_features(warp: float) -> None:
        runner.run(f"compute-plp-feats --vtln-warp={warp} ark:- ark:tmp/plp-{warp}", stdin=waves)
        runner.run(*Features(f"tmp/plp-{warp}").commands, output=f"tmp/warped-{warp}")

    map_in_parallel(compute_features, WARPS)
    classes = f"--num-classes={len(WARPS)} --default-class={WARPS.index(1)}"
    runner.run(f"gmm-init-lvtln --dim={3 * PLP_DIMENSION} {classes} {TRANSFORMS}")
    for number, warp in enumerate(track(WARPS)):
        # Without --warp, every transform is recorded as the warp 1, whichever is chosen.
        runner.run(
            f"gmm-train-lvtln-special --warp={warp} --normalize-var=true {number} "
            f"{TRANSFORMS} {TRANSFORMS} ark:tmp/warped-1.0 ark,s,cs:tmp/warped-{warp}"
        )


def train_ubm(runner: Runner, plp: str) -> None:
    """Write the UBM, from an archive of cepstra. The runner has one job, and has TRANSFORMS."""
    fit = (
        f"gmm-global-init-from-feats --num-gauss={UBM_GAUSSIANS} --num-iters=15 "
        f"--num-gauss-init={UBM_GAUSSIANS // 2} --num-frames=100000 --num-threads=1 ark:- {UBM}"
    )
    runner.run(*Features(plp).commands, fit)
    for _ in range(UBM_ROUNDS):
        estimate_warps(runner, Path(), plp, "tmp/warps")
        runner.run("transform-feats ark:tmp/vtln.0 ark:tmp/unwarped.0 ark:-", fit)


def estimate_warps(runner: Runner, normalizer: Path, plp: str, output: str) -> None:
    """Write a table of each clip's warp.

    Args:
        runner: Its folder has a subfolder `tmp`.
        normalizer: The folder that has the UBM and TRANSFORMS.
        plp: The archive of unwarped cepstra.
        output: The table to write.
    """
    ubm = normalizer / UBM
    runner.run_jobs(*Features(plp).commands, output="tmp/unwarped.JOB")
    normalize = "copy-feats ark:tmp/unwarped.JOB ark:-"
    for _ in range(WARP_PASSES):
        runner.run_jobs(normalize, f"gmm-global-get-post --n=5 {ubm} ark:- ark:tmp/gaussians.JOB")
        runner.run_jobs(
            f"gmm-global-est-lvtln-trans --logdet-scale=0 {ubm} {normalizer / TRANSFORMS} "
            f"ark:tmp/unwarped.JOB ark,s,cs:tmp/gaussians.JOB ark:tmp/vtln.JOB ark,t:{output}"
        )
        normalize = "transform-feats ark,s,cs:tmp/vtln.JOB ark:tmp/unwarped.JOB ark:-"
