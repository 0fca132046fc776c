"""A trained GMM-HMM, its folder, and its features for new speech."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from lmforge.builds.scales import GMM_PREFIX
from lmforge.core.arrays import Float32s, Float64s
from lmforge.core.digests import digest_file, find_changed
from lmforge.core.errors import ArtifactError
from lmforge.core.locale import get_locale
from lmforge.kaldi import vtln
from lmforge.kaldi.archives import format_wave, parse_matrix
from lmforge.kaldi.commands import Runner, find_program
from lmforge.kaldi.features import FRAME_SECONDS, Features, compute_pitch, compute_plp
from lmforge.kaldi.lang import MODEL, TREE, list_phones
from lmforge.kaldi.likelihood import TRANSFORM
from lmforge.lexicon.phones import PhoneSet, get_phone_set

FORMAT = 1
SETTINGS_FILE = "gmm.json"
CLIP = "clip"  # the key of the one utterance in an archive


@dataclass(frozen=True)
class Steps:
    """The steps of training that follow PLP and monophones, and whether each is taken."""

    pitch: bool = True
    triphones: bool = True
    lda: bool = True
    stc: bool = True
    vtln: bool = True
    mmi: bool = True

    @property
    def front_end_files(self) -> list[str]:
        """The files that a model with these steps makes its features with."""
        names = [TRANSFORM] if self.lda or self.stc else []
        return [*names, vtln.UBM] if self.vtln else names


@dataclass(frozen=True)
class GmmModel:
    """A GMM-HMM of 16 kHz speech, with its files in memory. Threads may share it."""

    source: str  # its folder
    phones: PhoneSet
    steps: Steps
    files: Mapping[str, bytes] = field(repr=False)

    @cached_property
    def name(self) -> str:
        """Its folder under a build's graphs/, which is also the key of its tuned scales."""
        return GMM_PREFIX + hashlib.sha256(self.files[TREE] + self.files[MODEL]).hexdigest()[:12]

    def compute_frames(self, samples: Float32s) -> tuple[Float32s, Float64s]:
        """Return the features of audio that is not silent, and each frame's start and the end."""
        wave = [format_wave(CLIP, samples)]
        with self._open_front_end() as runner:
            warps = vtln.estimate_warps(runner, [CLIP], lambda _: wave) if self.steps.vtln else {}
            vtln.save_warps(runner, "warps", {CLIP: 1.0} | warps)
            compute_plp(runner, lambda _: wave, "plp", "warps")
            if self.steps.pitch:
                compute_pitch(runner, lambda _: wave, "pitch")
            features = Features(
                "plp",
                pitch="pitch" if self.steps.pitch else None,
                spliced=self.steps.lda,
                transform=TRANSFORM if TRANSFORM in self.files else None,
            )
            frames = parse_matrix(runner.run(*features.commands))
        return frames, np.linspace(0, len(frames) * FRAME_SECONDS, len(frames) + 1)

    def estimate_warp(self, samples: Float32s) -> float:
        """Return the warp that a model with VTLN gives some audio. A higher voice has a lower."""
        with self._open_front_end() as runner:
            return vtln.estimate_warps(runner, [CLIP], lambda _: [format_wave(CLIP, samples)])[CLIP]

    @contextmanager
    def _open_front_end(self) -> Iterator[Runner]:
        """Yield a runner whose folder has the front end's files."""
        with TemporaryDirectory(prefix="lmforge-") as folder:
            runner = Runner(Path(folder))
            (runner.folder / "tmp").mkdir()
            for name in self.steps.front_end_files:
                (runner.folder / name).write_bytes(self.files[name])
            yield runner


def is_gmm(source: Path | str) -> bool:
    """Return True for a folder from `save_gmm`."""
    return Path(source, SETTINGS_FILE).exists()


def save_gmm(
    folder: Path,
    files: Mapping[str, Path],
    phones: PhoneSet,
    steps: Steps,
    training: Mapping[str, object],
) -> None:
    """Write a model to a folder that refers to nothing outside it."""
    for name, path in files.items():
        shutil.copyfile(path, folder / name)
    settings = {
        "format": FORMAT,
        "locale": phones.locale.name,
        "phones": phones.name,
        "steps": asdict(steps),
        "training": training,
        "sha256": {name: digest_file(folder / name) for name in sorted(files)},
        "tokens": list_phones(phones),
    }
    (folder / SETTINGS_FILE).write_text(json.dumps(settings, indent=1), encoding="ascii")


def load_gmm(source: Path | str) -> GmmModel:
    """Return the model in a folder.

    Raises:
        UserError: Kaldi is not installed, or the model is damaged or of a later format.
    """
    find_program()
    folder = Path(source)
    try:
        settings = json.loads((folder / SETTINGS_FILE).read_bytes())
        if settings["format"] > FORMAT:
            raise ArtifactError("a later lmforge made this model; upgrade to use it", folder)
        phones = get_phone_set(get_locale(settings["locale"]), settings["phones"])
        steps = Steps(**settings["steps"])
        names = [MODEL, TREE, *steps.front_end_files]
        if changed := find_changed(folder, settings["sha256"], names):
            raise ValueError(f"{changed[0]} is missing or has changed")
        if tuple(settings["tokens"]) != list_phones(phones):
            raise ValueError(f"its phones are not those of {phones.name}")
        files = {name: (folder / name).read_bytes() for name in names}
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise ArtifactError(f"this model is damaged ({error}); copy it again", folder) from None
    return GmmModel(str(source), phones, steps, files)
