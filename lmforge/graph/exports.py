"""The folders that Kaldi and sherpa-onnx load."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lmforge.graph.compile import SearchGraph, compile_graph
from lmforge.graph.ctc import ctc_graph
from lmforge.graph.files import save_fst, save_lines, save_symbols, save_words
from lmforge.graph.fst import EPSILON
from lmforge.graph.grammar import grammar_fst
from lmforge.graph.inventory import Spelled
from lmforge.graph.spellings import UNKNOWN, Silence, Spellings, lexicon_fst
from lmforge.lexicon.lexicon import Entry, Lexicon
from lmforge.ngram.model import Model

SILENCE, SPOKEN_NOISE = "SIL", "SPN"
_POSITION = re.compile("_[BEIS]$")
_NOT_A_PHONE = re.compile(rf"^#|^<[^0]|\s|^({SILENCE}|{SPOKEN_NOISE})$")

PhoneLines = Sequence[Sequence[str]]


def kaldi_phones(tokens: Sequence[str]) -> tuple[str, ...]:
    """A list of symbols as Kaldi's speech phones, less any marks of their place in the word."""
    plain = dict.fromkeys(_POSITION.sub("", token) for token in tokens)
    return tuple(phone for phone in plain if phone and not _NOT_A_PHONE.search(phone))


def write_kaldi(
    folder: Path,
    model: Model,
    spelled: Spelled,
    variants: PhoneLines,
    questions: PhoneLines,
    silence_probability: float,
) -> SearchGraph:
    """dict/ for prepare_lang.sh, the G.fst for the words.txt that it will make, and L and LG.

    `variants` are phones that share a tree root, and `questions` tell those apart.
    """
    speech = spelled.tokens[1:]
    phones = (EPSILON, SILENCE, SPOKEN_NOISE, *speech)
    lexicon = Lexicon.of([*spelled.lexicon.entries, Entry(UNKNOWN, (SPOKEN_NOISE,))])
    silence = Silence(SILENCE, silence_probability) if silence_probability else None
    plain = Spellings.of(lexicon, model.vocabulary, phones, silence)
    spellings = plain.disambiguated()
    words = spellings.words

    (dictionary := folder / "dict").mkdir()
    entries = _entries_of(lexicon, words[1:])
    save_lines(dictionary / "lexicon.txt", (f"{w} {' '.join(ph)}" for w, ph, _ in entries))
    save_lines(dictionary / "lexiconp.txt", (f"{w} {p:g} {' '.join(ph)}" for w, ph, p in entries))
    save_lines(dictionary / "silence_phones.txt", [SILENCE, SPOKEN_NOISE])
    save_lines(dictionary / "optional_silence.txt", [SILENCE])
    roots = _lines(variants, speech) or list(speech)
    save_lines(dictionary / "nonsilence_phones.txt", roots)
    asked = [f"{SILENCE} {SPOKEN_NOISE}", *_lines(questions, speech)]
    save_lines(dictionary / "extra_questions.txt", asked)

    symbols = spellings.input_symbols()
    save_symbols(folder / "phones.txt", symbols)
    save_lines(folder / "disambig.int", range(len(phones), len(symbols)))
    save_words(folder / "words.txt", words)
    save_lines(folder / "oov.txt", [UNKNOWN])
    save_fst(folder / "G.fst", grammar_fst(model, words))
    save_fst(folder / "L.fst", lexicon_fst(plain, backoff=None))
    save_fst(folder / "L_disambig.fst", lexicon_fst(spellings, backoff=len(words)))
    graph = compile_graph(model, spellings)
    save_fst(folder / "LG.fst", graph.fst)
    return graph


def _lines(groups: PhoneLines, phones: Sequence[str]) -> list[str]:
    listed = set(phones)
    return [line for group in groups if (line := " ".join(p for p in group if p in listed))]


def _entries_of(lexicon: Lexicon, words: Sequence[str]) -> list[Entry]:
    return [entry for word in words for entry in lexicon.readings.get(word, ())]


def write_sherpa_onnx(
    folder: Path, model: Model, spelled: Spelled, scale: float, bonus: float
) -> SearchGraph:
    """HLG.fst with its tables. kaldi-decoder, which is sherpa-onnx's search, reads it too."""
    graph = ctc_graph(
        model, spelled.lexicon, spelled.tokens, scale, bonus, spelled.silence, spelled.speller
    )
    save_fst(folder / "HLG.fst", graph.fst)
    save_symbols(folder / "tokens.txt", graph.tokens)
    save_symbols(folder / "words.txt", graph.words)
    entries = _entries_of(spelled.lexicon, graph.words)
    save_lines(folder / "lexicon.txt", (f"{w} {' '.join(tokens)}" for w, tokens, _ in entries))
    return graph


def for_kaldi(spelled: Spelled) -> Spelled:
    """Less the tokens that Kaldi reserves, and the spellings that use them."""
    phones = kaldi_phones(spelled.tokens[1:])
    allowed = set(phones)
    entries = tuple(e for e in spelled.lexicon.entries if allowed.issuperset(e.phones))
    return replace(spelled, tokens=(EPSILON, *phones), lexicon=Lexicon(entries))
