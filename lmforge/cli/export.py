"""lmforge export"""

from pathlib import Path
from typing import Annotated

import typer

from lmforge import api
from lmforge.cli.options import BuildFolder, Json, Output


def export(
    build: BuildFolder,
    target: Annotated[str, typer.Option("--for", help="kaldi or sherpa-onnx.")],
    output: Output,
    tokens: Annotated[
        Path | None, typer.Option(help="The recogniser's tokens.txt or vocab.json.")
    ] = None,
    bpe_model: Annotated[
        Path | None, typer.Option(help="The recogniser's SentencePiece model.")
    ] = None,
    phones: Annotated[
        str | None,
        typer.Option(help="A phone set. Without --tokens: initial-final for Kaldi, else syllable."),
    ] = None,
    lm_scale: Annotated[
        float | None, typer.Option(help="Baked into HLG. By default, the build's.")
    ] = None,
    insertion_bonus: Annotated[
        float | None, typer.Option(help="For each word, baked into HLG. By default, the build's.")
    ] = None,
    spell_unseen: Annotated[
        bool, typer.Option(help="Let HLG spell English words that the model lacks.")
    ] = True,
    spelling_penalty: Annotated[
        float, typer.Option(help="The cost of such a word, beside that of its pieces.")
    ] = 7.0,
    silence_probability: Annotated[
        float, typer.Option(help="Of silence between words, for Kaldi.")
    ] = 0.5,
    min_coverage: Annotated[
        float, typer.Option(help="Refuse if less of the running text can be spelled.")
    ] = 0.9,
    json: Json = False,
) -> None:
    """Write the graphs and the lexicon that Kaldi or sherpa-onnx loads."""
    from lmforge.cli.console import print_json, say, step

    with step(f"export for {target}"):
        done = api.export(
            build,
            output,
            target,
            tokens=tokens,
            bpe_model=bpe_model,
            phones=phones,
            lm_scale=lm_scale,
            insertion_bonus=insertion_bonus,
            spelling_penalty=spelling_penalty if spell_unseen else None,
            silence_probability=silence_probability,
            min_coverage=min_coverage,
        )
    for note in done.notes:
        say(note)
    missing = done.coverage.missing
    say(f"covers {done.coverage}")
    if missing:
        say(f"{len(missing):,} words are left out (missing.txt), such as {' '.join(missing[:8])}")
    if done.lm_scale is not None:
        say(f"baked in: LM scale {done.lm_scale:g}, insertion bonus {done.insertion_bonus:g}")
    say(f"{done.states:,} states, {done.arcs:,} arcs; {output} has {', '.join(done.files)}")
    if json:
        print_json({**vars(done), "coverage": done.coverage._asdict()})
