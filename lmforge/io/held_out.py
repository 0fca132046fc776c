"""How to read a dev or test file that is given beside training files."""

from pathlib import Path

from lmforge.core.errors import InputError
from lmforge.core.read_options import ReadOptions
from lmforge.io.files import Location, get_extension
from lmforge.io.records import read_batches


def choose_held_out_options(path: Location, training: ReadOptions) -> ReadOptions:
    """Return the training files' options, or only their encoding for a text file of plain lines.

    A log is often a table while its dev text is a list of queries. So a .txt file, or one with no
    extension, gets the log's columns only if it is refused as plain lines.
    """
    plain = ReadOptions(encoding=training.encoding)
    if get_extension(path) not in ("", ".txt"):
        return training
    if training != plain and Path(path).is_file():  # looking into a pipe would use it up
        try:
            next(read_batches([path], plain), None)
        except InputError:
            return training
    return plain
