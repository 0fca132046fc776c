"""The command `lmforge export`."""

from pathlib import Path
from typing import Annotated

import typer

from lmforge import api
from lmforge.cli.options import BuildFolder, Json, Output


def export(
    build: BuildFolder,
    target: Annotated[
        str,
        typer.Option(
            "--for",
            help="hotwords, sherpa-replace, sherpa-itn, sherpa-onnx, wenet, icefall, kaldi or "
            "kenlm.",
        ),
    ],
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
        float | None, typer.Option(help="Baked into HLG or TLG. By default, the build's.")
    ] = None,
    insertion_bonus: Annotated[
        float | None, typer.Option(help="For each word, baked in too. By default, the build's.")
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
    limit: Annotated[int | None, typer.Option(help="The most hotwords. By default, 1000.")] = None,
    script: Annotated[
        str | None,
        typer.Option(help="Of hotwords and names: traditional or simplified."),
    ] = None,
    json: Json = False,
) -> None:
    """Write the files that another recogniser loads."""
    from lmforge.cli.console import print_json, say, step

    with step(f"export for {target}"):
        result = api.export(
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
            limit=limit,
            script=script,
        )
    for note in result.notes:
        say(note)
    if result.coverage:
        say(f"covers {result.coverage}")
    if result.missing:
        examples = ", ".join(result.missing[:8])
        say(f"{len(result.missing):,} are left out (missing.txt), such as {examples}")
    if result.lm_scale is not None:
        say(f"baked in: LM scale {result.lm_scale:g}, insertion bonus {result.insertion_bonus:g}")
    say(f"{result.summary}; {output} has {', '.join(result.files)}")
    if json:
        coverage = result.coverage._asdict() if result.coverage else None
        print_json({**vars(result), "coverage": coverage})
