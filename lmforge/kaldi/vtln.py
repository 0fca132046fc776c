"""Vocal tract length normalisation: choose for each clip a warp of the frequency axis.

The best warp makes the clip likeliest under one mixture of Gaussians for all speech, the UBM. So it
needs no transcript and no first decoding. The cepstra are really computed with each warp: Kaldi's
linear stand-ins for warps find only half of a large one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from lmforge.graph.storage import save_lines
from lmforge.kaldi.archives import parse_table
from lmforge.kaldi.commands import Runner
from lmforge.kaldi.features import NORMALIZE_MEAN, Waves

UBM = "vtln.ubm"
WARPS = np.linspace(0.8, 1.2, 9)  # those that are tried
UBM_GAUSSIANS = 64
UBM_ROUNDS = 2  # in which it is fitted again, to speech that it has normalised

# Frames that do not overlap tell as much, in less time. A warp changes the cepstra's variances,
# and so their likelihood, unless those are normalised too.
_FEATURES = (
    "compute-plp-feats --frame-shift=30 --vtln-map=ark:tmp/tried ark:- ark:-",
    f"{NORMALIZE_MEAN} --norm-vars=true ark:- ark:-",
)


def train_ubm(runner: Runner, waves: Mapping[str, bytes]) -> None:
    """Write the UBM, from some clips' entries by key. The runner has one job."""
    warps = dict.fromkeys(waves, 1.0)
    for turn in range(1 + UBM_ROUNDS):
        if turn:
            warps = estimate_warps(runner, list(waves), lambda _: waves.values())
        save_warps(runner, "tmp/tried", warps)
        runner.run(
            *_FEATURES,
            f"gmm-global-init-from-feats --num-gauss={UBM_GAUSSIANS} --num-iters=20 "
            f"--num-gauss-init={UBM_GAUSSIANS // 2} --num-threads=1 ark:- {UBM}",
            stdin=waves.values(),
        )


def estimate_warps(runner: Runner, keys: Sequence[str], waves: Waves) -> dict[str, float]:
    """Return each clip's warp, by key. The runner's folder has the UBM, and a subfolder `tmp`."""
    tried = {f"{n}-{key}": warp for key in keys for n, warp in enumerate(WARPS)}
    save_warps(runner, "tmp/tried", tried)
    printed = runner.run_jobs(
        *_FEATURES,
        f"gmm-global-get-frame-likes --average=true {UBM} ark:- ark,t:-",
        stdin=lambda job: _repeat_for_each_warp(waves(job)),
    )
    likelihoods = defaultdict(list)
    for name, [likelihood] in parse_table(printed).items():
        likelihoods[name.partition("-")[2]].append(float(likelihood))
    return {key: _find_peak(likelihoods[key]) for key in keys}


def save_warps(runner: Runner, name: str, warps: Mapping[str, float]) -> None:
    """Write a table of warps, for `compute_plp`."""
    save_lines(runner.folder / name, (f"{key} {warp:.3f}" for key, warp in warps.items()))


def _repeat_for_each_warp(waves: Iterable[bytes]) -> Iterator[bytes]:
    """Yield each entry once for each of WARPS, with that one's number before its key."""
    return (f"{n}-".encode() + wave for wave in waves for n in range(len(WARPS)))


def _find_peak(likelihoods: Sequence[float]) -> float:
    """Return the best of WARPS, refined by a parabola through it and its neighbours."""
    best = int(np.argmax(likelihoods))
    if best in (0, len(WARPS) - 1):
        return float(WARPS[best])
    left, middle, right = likelihoods[best - 1 : best + 2]
    offset = (right - left) / (4 * middle - 2 * left - 2 * right)
    return float(WARPS[best] + offset * (WARPS[1] - WARPS[0]))
