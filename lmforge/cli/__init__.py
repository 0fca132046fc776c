"""The lmforge command. Each module here holds one command, as a function of the same name."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Annotated

import typer

from lmforge.cli.flags import with_flags
from lmforge.core.errors import Message, UserError
from lmforge.core.forks import allow_forks
from lmforge.core.garbage import COLLECTION_INTERVAL

COMMANDS = {
    "The whole flow": ["build", "sweep", "compare", "explain"],
    "Text": ["normalize", "denormalize", "tokenize", "translate", "learn-rules", "pronounce"],
    "N-gram models": ["train", "prune", "mix", "ppl", "check"],
    "Recognition": ["correct", "export", "decode", "tune", "score"],
    "Speech, with the extra `audio` or `gmm`": ["train-acoustic", "train-gmm", "transcribe"],
    "Serving, with the extra `server`": ["serve"],
}


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version  # slow to import

        print(f"lmforge {version('lmforge')}")
        raise typer.Exit


def _take_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Declare the options that come before a command."""


def make_application(chosen: str = "") -> typer.Typer:
    """Return the Typer application: with the chosen command if there is one, or else with all."""
    app = typer.Typer(
        help="From raw query logs to a speech recogniser's language model, lexicon and graph.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
    )
    app.callback()(_take_global_options)
    panels = {name: panel for panel, names in COMMANDS.items() for name in names}
    for name in [chosen] if chosen in panels else panels:
        function = name.replace("-", "_")
        module = import_module(f"lmforge.cli.{function}")
        app.command(name, rich_help_panel=panels[name])(getattr(module, function))
    return app


def _format_warning(message: Warning | str, *_: object, **__: object) -> str:
    if isinstance(message, Warning) and message.args and isinstance(message.args[0], Message):
        message = message.args[0]
    return f"lmforge: warning: {with_flags(message)}\n"


@contextmanager
def handle_errors() -> Iterator[None]:
    """Run a command with UTF-8 output, and end it with one line for any fault of the user's."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            encoding="utf-8", write_through=False, line_buffering=sys.stdout.isatty()
        )
    warnings.formatwarning = _format_warning
    gc.set_threshold(COLLECTION_INTERVAL)
    try:
        try:
            yield
        finally:
            gc.freeze()  # collecting large tables on the way out is time spent for nothing
            sys.stdout.flush()
    except BrokenPipeError:  # whoever was reading, such as head, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
    except UserError as error:
        sys.exit(f"lmforge: {with_flags(error.message)}")
    except ModuleNotFoundError as error:
        if error.name not in ("pynini", "pywrapfst"):
            raise
        sys.exit("lmforge: this command needs Pynini; install it from conda-forge")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"lmforge: {place}{error.strerror or error}")


class _NoPandas:
    """An import hook that hides pandas from Arrow, which would spend 0.25 s on loading it."""

    def find_spec(self, name: str, *_: object) -> None:
        # Speech libraries ask whether it is installed, and expect no error from asking.
        if name == "pandas" and "torch" not in sys.modules:
            raise ModuleNotFoundError("only Spark needs pandas", name=name)


def main() -> None:
    """Run the command in `sys.argv`."""
    # Every matrix here is small, and idle BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if not any(argument.startswith("--spark") for argument in sys.argv):
        sys.meta_path.insert(0, _NoPandas())
        allow_forks()
    with handle_errors():
        make_application(*sys.argv[1:2])(prog_name="lmforge")
