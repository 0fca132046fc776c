"""The table of export targets, and the function that runs one."""

from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import NamedTuple

from lmforge.builds.folder import BuildDir
from lmforge.core.errors import UserError, option
from lmforge.export.hotwords import write_hotwords
from lmforge.export.icefall import write_icefall
from lmforge.export.kaldi import write_kaldi
from lmforge.export.kenlm import write_kenlm
from lmforge.export.options import ExportOptions, ExportResult
from lmforge.export.sherpa_itn import write_sherpa_itn
from lmforge.export.sherpa_onnx import write_sherpa_onnx
from lmforge.export.sherpa_replace import write_sherpa_replace
from lmforge.export.wenet import write_wenet
from lmforge.graph.storage import save_lines
from lmforge.io.atomic import atomic_directory

# Every export has this file, by which a later one knows a folder that it may replace.
_MISSING_FILE = "missing.txt"


class Target(NamedTuple):
    """A kind of export.

    Attributes:
        write: Fills an empty folder from a build.
        options: The options that it takes, of those that have no default. Any other is refused.
    """

    write: Callable[[Path, BuildDir, ExportOptions], ExportResult]
    options: tuple[str, ...]


_TOKENS = ("tokens", "bpe_model")
_SCALES = ("lm_scale", "insertion_bonus")

TARGETS = {
    "hotwords": Target(write_hotwords, (*_TOKENS, "script", "limit")),
    "sherpa-replace": Target(write_sherpa_replace, (*_TOKENS, "script")),
    "sherpa-itn": Target(write_sherpa_itn, (*_TOKENS, "script")),
    "sherpa-onnx": Target(write_sherpa_onnx, (*_TOKENS, "phones", *_SCALES)),
    "wenet": Target(write_wenet, (*_TOKENS, "phones", *_SCALES)),
    "icefall": Target(write_icefall, (*_TOKENS, "phones")),
    "kaldi": Target(write_kaldi, (*_TOKENS, "phones")),
    "kenlm": Target(write_kenlm, _TOKENS),
}


def write_export(build: BuildDir, output: Path, name: str, options: ExportOptions) -> ExportResult:
    """Write one target's folder, which replaces an earlier export only once it is whole.

    Args:
        build: The build.
        output: The folder to write.
        name: A key of TARGETS.
        options: The options.

    Returns:
        A summary of what was written.

    Raises:
        UserError: There is no such target, it does not take one of the options, or it refuses the
            build or the tokens. Nothing is written.
    """
    if name not in TARGETS:
        raise UserError(f"there is no export for {name!r}; use one of {', '.join(TARGETS)}")
    _check_options(name, options)
    inputs = [path for path in (options.tokens, options.bpe_model) if path]
    with atomic_directory(output, _MISSING_FILE, inputs) as folder:
        result = TARGETS[name].write(folder, build, options)
        save_lines(folder / _MISSING_FILE, result.missing)
        return replace(result, files=tuple(sorted(entry.name for entry in folder.iterdir())))


def _check_options(name: str, options: ExportOptions) -> None:
    """Refuse an option that the target would ignore."""
    for field in fields(options):
        is_given = field.default is None and getattr(options, field.name) is not None
        if is_given and field.name not in TARGETS[name].options:
            takers = ", ".join(key for key in TARGETS if field.name in TARGETS[key].options)
            raise UserError(option(field.name) + f" is not for {name}, but only for {takers}")
