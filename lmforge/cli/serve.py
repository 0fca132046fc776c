"""The `serve` command."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from lmforge import api
from lmforge.cli.console import say
from lmforge.cli.options import BuildFolder, Encoding
from lmforge.core.locale import DEFAULT_ACOUSTIC

_NETWORK = "Beyond this machine"


class _ConsoleHandler(logging.Handler):
    """Prints the server's news, with flags for the options that it names."""

    def emit(self, record: logging.LogRecord) -> None:
        say("lmforge: " + record.msg)


def serve(
    build: BuildFolder,
    acoustic: Annotated[
        str, typer.Option(help="Another model: from train-acoustic, or a Hugging Face CTC model.")
    ] = DEFAULT_ACOUSTIC,
    documents: Annotated[
        Path | None, typer.Option(help="What the page searches: a table of title, text and url.")
    ] = None,
    store: Annotated[
        Path | None, typer.Option(help="Keep every spoken search in this folder, to train on.")
    ] = None,
    recordings: Annotated[
        Path | None, typer.Option(help="Turn on the page /record, and keep its takes here.")
    ] = None,
    port: Annotated[int, typer.Option(help="0 takes any free one.")] = 8000,
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs a token.", rich_help_panel=_NETWORK)
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(
            envvar="LMFORGE_TOKEN", help="What clients must present.", rich_help_panel=_NETWORK
        ),
    ] = None,
    origin: Annotated[
        list[str] | None,
        typer.Option(
            help="An address of this server or of a page that calls it, such as "
            "https://search.example.com. It may be repeated.",
            rich_help_panel=_NETWORK,
        ),
    ] = None,
    certificate: Annotated[
        Path | None,
        typer.Option(help="For HTTPS, which a phone's microphone needs.", rich_help_panel=_NETWORK),
    ] = None,
    key: Annotated[
        Path | None, typer.Option(help="The certificate's private key.", rich_help_panel=_NETWORK)
    ] = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Serve a voice search page, OpenAI's and Vosk's speech protocols, and `correct`."""
    logger = logging.getLogger("lmforge.server")
    logger.addHandler(_ConsoleHandler())
    logger.setLevel(logging.INFO)
    api.serve(
        build,
        acoustic=acoustic,
        documents=documents,
        encoding=encoding,
        store=store,
        recordings=recordings,
        host=host,
        port=port,
        token=token,
        origins=origin or (),
        certificate=certificate,
        key=key,
    )
