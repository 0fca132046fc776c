"""lmforge train-gmm"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from lmforge import api
from lmforge.cli.console import print_json, report_drops, say, step
from lmforge.cli.options import Encoding, Entries, Exceptions, Json, LocaleName, Output
from lmforge.core.drops import Drops
from lmforge.core.locale import DEFAULT_LOCALE

_MAX_NAMED_CLIPS = 5


def train_gmm(
    manifests: Annotated[
        list[Path],
        typer.Argument(
            help="Tables of `path` and `text`, or Kaldi data folders.", show_default=False
        ),
    ],
    output: Output,
    locale: LocaleName = DEFAULT_LOCALE,
    phones: Annotated[str, typer.Option(help="A phone set, as for pronounce.")] = "main-vowel",
    pitch: Annotated[bool, typer.Option(help="Add pitch to the PLP features.")] = True,
    triphones: Annotated[bool, typer.Option(help="Model each phone in its context.")] = True,
    lda: Annotated[bool, typer.Option(help="Linear discriminant analysis.")] = True,
    stc: Annotated[bool, typer.Option(help="Semi-tied covariances.")] = True,
    vtln: Annotated[bool, typer.Option(help="Vocal tract length normalisation.")] = True,
    mmi: Annotated[bool, typer.Option(help="Boosted maximum mutual information.")] = True,
    lexicon: Entries = None,
    exceptions: Exceptions = None,
    json: Json = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Train a GMM-HMM acoustic model with Kaldi's programs. Run it again to resume."""
    trained = api.train_gmm(
        manifests,
        output,
        locale=locale,
        phones=phones,
        pitch=pitch,
        triphones=triphones,
        lda=lda,
        stc=stc,
        vtln=vtln,
        mmi=mmi,
        lexicon=lexicon,
        exceptions=exceptions,
        encoding=encoding,
        progress=step,
    )
    report_drops(Drops(trained.dropped))
    if trained.unaligned:
        more = "; --json lists all" if len(trained.unaligned) > _MAX_NAMED_CLIPS else ""
        say(f"check the text of {', '.join(trained.unaligned[:_MAX_NAMED_CLIPS])}{more}")
    say(f"{output}: trained on {trained.clips:,} clips, {trained.hours:.2f} hours")
    if json:
        print_json(asdict(trained))
