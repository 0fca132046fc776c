"""The export for decoders that load a KenLM model, such as pyctcdecode and torchaudio's."""

import json
from dataclasses import replace
from pathlib import Path

from lmforge.builds.folder import BuildDir
from lmforge.core.errors import InputError
from lmforge.core.han import is_han, split_mixed_tokens
from lmforge.core.locale import Locale
from lmforge.export.options import ExportOptions, ExportResult
from lmforge.export.probing import write_probing
from lmforge.export.token_lexicons import (
    drop_unlikely_entries,
    format_entry,
    keep_model_words,
    list_entries,
    make_token_lexicon,
    read_model_tokens,
)
from lmforge.graph.lexicon_fst import Silence
from lmforge.graph.storage import save_lines
from lmforge.graph.tokens.token_table import TokenTable
from lmforge.normalize.script.convert import convert_each
from lmforge.tokenize.pieces import WORD_START

MAX_STOCK_ORDER = 6  # KenLM's KENLM_MAX_ORDER, unless it was compiled with another


def write_kenlm(folder: Path, build: BuildDir, options: ExportOptions) -> ExportResult:
    """Write lm.binary and its word list and, given tokens, the files that tie the two together.

    Raises:
        UserError: The tokens name no blank, or cover too little.
    """
    model = build.model()
    words = model.vocabulary.ordinary_words
    result = ExportResult(f"{model.size:,} n-grams over {len(words):,} words")
    if options.tokens:
        tokens = read_model_tokens(build, options, default_phones="syllable").name_space_token()
        if not tokens.table.names_blank:
            problem = "it names no blank; list it as <blk>, in its place among the model's outputs"
            raise InputError(problem, tokens.origin)
        token_lexicon, coverage = make_token_lexicon(build, tokens, options.min_coverage)
        lexicon = drop_unlikely_entries(keep_model_words(token_lexicon).lexicon)
        save_lines(folder / "lexicon.txt", map(format_entry, list_entries(lexicon, words)))
        save_lines(folder / "tokens.txt", tokens.table.tokens)
        if all(split_mixed_tokens(word.lstrip(WORD_START)) == [word] for word in words):
            alphabet = _make_alphabet(tokens.table, token_lexicon.silence, build.locale)
            save_lines(folder / "alphabet.json", [json.dumps(alphabet, ensure_ascii=False)])
        result = replace(
            result, missing=coverage.missing, notes=token_lexicon.notes, coverage=coverage
        )
    with (folder / "lm.binary").open("wb") as file:
        write_probing(model, file)
    save_lines(folder / "words.txt", words)
    if model.order > MAX_STOCK_ORDER:
        note = f"to load this model, KenLM must be compiled with KENLM_MAX_ORDER={model.order}"
        result = replace(result, notes=(*result.notes, note))
    return result


def _make_alphabet(
    table: TokenTable, separator: Silence | None, locale: Locale
) -> dict[str, object]:
    """Return pyctcdecode's label for each column, for a model of characters and English words.

    pyctcdecode scores a word only where a label starts with ▁, and looks it up as it is spelled.
    So each Han token gets that mark, and every token takes the model's script and case.
    """
    labels = []
    texts = [token.removeprefix(WORD_START) for token in table.tokens]
    converted = convert_each(texts, locale)
    for column, token in enumerate(table.tokens):
        if column == table.blank:
            labels.append("")
        elif separator and token == separator.token:
            labels.append(WORD_START)
        elif is_han(texts[column]):
            labels.append(WORD_START + converted[column])
        else:
            labels.append(token.lower())
    return {"labels": labels, "is_bpe": True}
