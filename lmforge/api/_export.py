"""Export a build for another recogniser."""

from pathlib import Path

from lmforge.builds.folder import BuildDir
from lmforge.export.options import MIN_COVERAGE, SILENCE_PROBABILITY, ExportOptions, ExportResult
from lmforge.export.targets import write_export
from lmforge.graph.tokens.token_table import SPELLING_PENALTY
from lmforge.io.files import Location


def export(
    build: Location,
    output: Location,
    target: str,
    *,
    tokens: Location | None = None,
    bpe_model: Location | None = None,
    phones: str | None = None,
    lm_scale: float | None = None,
    insertion_bonus: float | None = None,
    spelling_penalty: float | None = SPELLING_PENALTY,
    silence_probability: float = SILENCE_PROBABILITY,
    min_coverage: float = MIN_COVERAGE,
    limit: int | None = None,
    script: str | None = None,
) -> ExportResult:
    """Write the files that another recogniser loads. docs/export.md describes each target.

    Args:
        build: The build folder.
        output: The folder to write. An earlier export there is replaced.
        target: "hotwords", "sherpa-replace", "sherpa-itn", "sherpa-onnx", "wenet", "icefall",
            "kaldi" or "kenlm".
        tokens: The recogniser's token file, in whose tokens words are spelled.
        bpe_model: The recogniser's SentencePiece model.
        phones: The phone set that words are pronounced in. With `tokens`, those are its phones.
        lm_scale: The language model scale to bake into HLG or TLG. By default, the build's.
        insertion_bonus: The bonus for each word, in nats. By default, the build's.
        spelling_penalty: The cost of an unseen English word in HLG, in nats. None rules them out.
        silence_probability: The probability of silence between words, for Kaldi.
        min_coverage: The least share of the running text that the lexicon must spell.
        limit: The most hotwords to write. By default, 1,000.
        script: "traditional" or "simplified", for hotwords and names. By default, that of the
            tokens, or else the build's.

    Returns:
        A summary of what was written.

    Raises:
        UserError: An option is out of range or not for this target, the target cannot use these
            tokens, or the coverage is too low. Nothing is written.
    """
    options = ExportOptions(
        tokens=tokens,
        bpe_model=bpe_model,
        phones=phones,
        lm_scale=lm_scale,
        insertion_bonus=insertion_bonus,
        spelling_penalty=spelling_penalty,
        silence_probability=silence_probability,
        min_coverage=min_coverage,
        limit=limit,
        script=script,
    )
    return write_export(BuildDir(build), Path(output), target, options)
