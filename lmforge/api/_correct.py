"""The correction API: any recogniser's text in, better text out, and tuning for one recogniser."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from lmforge.api._text.lines import Paths, list_locations
from lmforge.builds.folder import BuildDir
from lmforge.core.errors import UserError, option
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.correction.candidates import CandidateFinder
from lmforge.correction.corrector import Correction, Corrector
from lmforge.correction.fitting import Pair
from lmforge.correction.model import locate_tuned_model, save_tuned_model
from lmforge.correction.pairs import check_pairs, read_pairs
from lmforge.correction.tuning import CorrectionTuning, tune_model
from lmforge.denormalize.denormalizer import Denormalizer
from lmforge.io.files import Location
from lmforge.io.records import read_records

_ID = re.compile(r"\s*[^\t]*\t|\s*\S*\s?")


def correct(
    folder: Path | str,
    paths: Paths = None,
    *,
    recognizer: str | None = None,
    ids: bool = False,
    nbest: bool = False,
    written: bool = False,
    options: ReadOptions = PLAIN,
) -> Iterator[Correction]:
    """Return an iterator over the corrections of the records in the files. None is dropped.

    For strings, use `Corrector`.

    Args:
        folder: A build.
        paths: Files of recognised text, or None for standard input.
        recognizer: The name under which the build was tuned, or None for the defaults.
        ids: Each line starts with an id and a tab or a space, which are kept as they are.
        nbest: Each line is an n-best list, best first, with tabs between. One text comes out.
        written: Then write numbers and names as the build's log does: 960巴士.
        options: How to read the files: their format, encoding and column.

    Raises:
        UserError: The arguments do not go together, or a file or the build cannot be read.
    """
    if ids or nbest:
        if options.column is not None:
            problem = option("ids" if ids else "nbest") + " is for whole lines"
            raise UserError(problem + "; drop " + option("column"))
        options = replace(options, format="text")
    locations = list_locations(paths, "Corrector")
    build = BuildDir(folder)
    corrector = Corrector.load(build, recognizer)
    denormalizer = build.denormalizer if written else None
    lines = (line for chunk in read_records(locations, options) for line in chunk.batch.lines())
    return (_correct_line(corrector, denormalizer, line, ids, nbest) for line in lines)


def _correct_line(
    corrector: Corrector, denormalizer: Denormalizer | None, line: str, has_id: bool, is_nbest: bool
) -> Correction:
    prefix = _ID.findall(line)[0] if has_id else ""
    rest = line.removeprefix(prefix)
    found = corrector.correct(rest.split("\t") if is_nbest else rest)
    if denormalizer:
        found = found.denormalize(denormalizer)
    changes = (
        replace(change, start=change.start + len(prefix), end=change.end + len(prefix))
        for change in found.changes
    )
    return Correction(prefix + found.text, tuple(changes))


def tune_corrector(
    folder: Path | str,
    pairs: Location | Sequence[Sequence[str]],
    recognizer: str,
    encoding: str = "utf-8",
) -> CorrectionTuning:
    """Fit the corrector to one recogniser, and keep the result in the build under its name.

    Args:
        folder: A build.
        pairs: Rows of a reference and then what was recognised, which may be an n-best list.
            Give the rows, or a file with tabs between their cells.
        recognizer: The name to give `correct`.
        encoding: The file's encoding.

    Returns:
        The error rates before and after, by cross-validation.

    Raises:
        UserError: There are too few pairs or too many, or a file or the build cannot be read.
    """
    build = BuildDir(folder)
    locate_tuned_model(build, recognizer)  # refuse a bad name before the long work
    if isinstance(pairs, str | Path):
        rows = read_pairs(pairs, encoding)
    else:
        rows = [Pair(reference, hypotheses or [""]) for reference, *hypotheses in pairs]
        check_pairs(rows)
    model, result = tune_model(CandidateFinder(build), rows)
    save_tuned_model(build, recognizer, model)
    return result
