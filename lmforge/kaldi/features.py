"""The features of a GMM-HMM: PLP and pitch, with deltas or spliced, and perhaps transformed.

Each clip is normalised by itself, since a query comes with no other speech by its speaker.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from lmforge.kaldi.commands import Runner

FRAME_SECONDS = 0.01
PLP_DIMENSION = 13
PITCH_DIMENSION = 3  # voicing, relative log pitch, and its slope
SPLICED_FRAMES = 4  # on each side
# A clip shorter than the window, in frames, has one cepstral mean.
NORMALIZE_MEAN = "apply-cmvn-sliding --center=true --cmn-window=1000"

Waves = Callable[[int], Iterable[bytes]]  # gives the entries of a job's archive of audio


@dataclass(frozen=True)
class Features:
    """How a model's features are made. Files are named from a runner's folder.

    Attributes:
        plp: The archive of cepstra.
        pitch: The archive of pitch features, if they are used.
        spliced: Whether neighbouring frames are joined, for LDA. Otherwise there are deltas.
        transform: The matrix of LDA, of STC or of both.
    """

    plp: str
    pitch: str | None = None
    spliced: bool = False
    transform: str | None = None

    @property
    def commands(self) -> list[str]:
        """The pipe that prints the features."""
        commands = [f"{NORMALIZE_MEAN} ark:{self.plp} ark:-"]
        if self.pitch:
            commands.append(f"paste-feats --length-tolerance=2 ark:- ark,s,cs:{self.pitch} ark:-")
        if self.spliced:
            context = f"--left-context={SPLICED_FRAMES} --right-context={SPLICED_FRAMES}"
            commands.append(f"splice-feats {context} ark:- ark:-")
        else:
            commands.append("add-deltas ark:- ark:-")
        if self.transform:
            commands.append(f"transform-feats {self.transform} ark:- ark:-")
        return commands


def compute_plp(runner: Runner, waves: Waves, output: str, warps: str | None = None) -> None:
    """Write the cepstra of each job's audio, warped by the factors in the table `warps`."""
    warping = f"--vtln-map=ark:{warps}" if warps else ""
    runner.run_jobs(f"compute-plp-feats {warping} ark:- ark:{output}", stdin=waves)


def compute_pitch(runner: Runner, waves: Waves, output: str) -> None:
    """Write the pitch features of each job's audio."""
    runner.run_jobs(f"compute-and-process-kaldi-pitch-feats ark:- ark:{output}", stdin=waves)
