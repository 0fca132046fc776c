"""The export for Kaldi: the input of prepare_lang.sh, and graphs that are numbered as its are."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lmforge.builds.folder import BuildDir
from lmforge.core.errors import UserError
from lmforge.export.options import ExportOptions, ExportResult
from lmforge.export.token_lexicons import (
    list_entries,
    make_token_lexicon,
    read_model_tokens,
    summarize_graph,
)
from lmforge.graph.fst import EPSILON
from lmforge.graph.grammar_fst import make_grammar_fst
from lmforge.graph.lexicon_fst import UNKNOWN, LabeledLexicon, Silence, make_lexicon_fst
from lmforge.graph.lg import SearchGraph, compile_graph
from lmforge.graph.storage import save_fst, save_lines, save_symbols, save_words
from lmforge.lexicon.lexicon import Entry, Lexicon
from lmforge.lexicon.phones import PhoneSet
from lmforge.ngram.model import NgramModel

SILENCE = "SIL"
SPOKEN_NOISE = "SPN"

_POSITION_SUFFIX = re.compile("_[BEIS]$")
_NOT_A_PHONE = re.compile(rf"^#|^<[^0]|\s|^({SILENCE}|{SPOKEN_NOISE})$")
# What Kaldi's recipes call their silence phones, in order of preference for each role.
_SILENCE_NAMES = ("sil", "sp")
_OOV_NAMES = ("spn", "oov", "unk", "spoken_noise", "gbg", "garbage", "nsn", "noise")
_OTHER_NOISE_NAMES = ("lau", "laughter", "brh", "cgh", "smk", "vns", "sss")

PhoneLines = Sequence[Sequence[str]]


@dataclass(frozen=True)
class KaldiPhones:
    """The phones of a Kaldi dict/ folder, which have no word-position suffixes.

    Attributes:
        speech: The non-silence phones.
        silence: The silence and noise phones.
        table: A trained model's phones.txt, without the disambiguation symbols. It fixes the ids,
            and may have suffixes. It is empty for a model that is yet to be trained.
    """

    speech: tuple[str, ...]
    silence: tuple[str, ...] = (SILENCE, SPOKEN_NOISE)
    table: tuple[str, ...] = ()

    @property
    def optional_silence(self) -> str:
        """The phone that may stand between words."""
        return self._find_named(_SILENCE_NAMES) or self.silence[0]

    @property
    def oov(self) -> str:
        """The phone that <unk> is pronounced with: spoken noise, or else silence."""
        return self._find_named(_OOV_NAMES) or self.optional_silence

    def _find_named(self, names: Sequence[str]) -> str | None:
        by_name = {_plain_name(phone): phone for phone in reversed(self.silence)}
        return next((by_name[name] for name in names if name in by_name), None)


def _plain_name(phone: str) -> str:
    return phone.strip("<>[]+!").lower()


def select_kaldi_phones(tokens: Sequence[str], units: Collection[str] = ()) -> KaldiPhones:
    """Sort a table of symbols into Kaldi's speech and silence phones.

    Args:
        tokens: A trained Kaldi model's phones.txt, which starts with <eps>, and all of whose
            phones are kept. Or any other tokens with the blank first, of which those that Kaldi
            reserves are left out.
        units: Phones that are known to be speech.

    Returns:
        The phones, without word-position suffixes.

    Raises:
        UserError: A trained model's table has no silence phone.
    """
    phones = tuple(dict.fromkeys(_POSITION_SUFFIX.sub("", token) for token in tokens[1:]))
    if tokens[0] != EPSILON:
        return KaldiPhones(tuple(p for p in phones if p and not _NOT_A_PHONE.search(p)))

    phones = tuple(phone for phone in phones if not phone.startswith("#"))
    if any(map(_POSITION_SUFFIX.search, tokens)):
        # Only silence phones are also listed without a suffix.
        silence = [phone for phone in phones if phone in tokens and phone not in units]
    else:
        names = _SILENCE_NAMES + _OOV_NAMES + _OTHER_NOISE_NAMES
        # prepare_lang.sh numbers the silence phones first, so the first is one, by any name.
        candidates = [p for p in phones if p == phones[0] or _plain_name(p) in names]
        silence = [phone for phone in candidates if phone not in units]
    if not silence:
        raise UserError("it has no silence phone; give the phones.txt that prepare_lang.sh made")
    speech = tuple(phone for phone in phones if phone not in silence)
    return KaldiPhones(speech, tuple(silence), tuple(tokens))


def write_kaldi(folder: Path, build: BuildDir, options: ExportOptions) -> ExportResult:
    """Write dict/, the symbol tables, L, G and LG.

    Raises:
        UserError: A trained model's phones have no silence, or the tokens cover too little.
    """
    tokens = read_model_tokens(build, options, default_phones="initial-final")
    units = tokens.phone_set.units if tokens.phone_set else ()
    try:
        phones = select_kaldi_phones(tokens.table.graph_tokens, units)
    except UserError as error:
        raise error.at(tokens.origin) from None
    speech_table = replace(tokens.table, tokens=(EPSILON, *phones.speech), blank=0)
    tokens = tokens._replace(table=speech_table)
    token_lexicon, coverage = make_token_lexicon(build, tokens, options.min_coverage)
    graph = _write_lang(
        folder,
        build.model(),
        token_lexicon.lexicon,
        phones,
        tokens.phone_set,
        options.silence_probability,
    )
    return summarize_graph(graph.fst, token_lexicon, coverage)


def _write_lang(
    folder: Path,
    model: NgramModel,
    lexicon: Lexicon,
    phones: KaldiPhones,
    phone_set: PhoneSet | None,
    silence_probability: float,
) -> SearchGraph:
    """Write dict/ for prepare_lang.sh, and L, G and LG numbered as that script numbers them.

    Args:
        folder: An empty folder.
        model: The n-gram model.
        lexicon: Pronunciations over the speech phones.
        phones: The phones, and their ids if the acoustic model is trained already.
        phone_set: Says which phones differ only in tone. None if they are a recogniser's tokens.
        silence_probability: The probability of optional silence between words.

    Returns:
        LG.

    Raises:
        UserError: The model and the lexicon share no word.
    """
    roots = _group_by_tree_root(phones.speech, phone_set.tone_variants if phone_set else ())
    table = phones.table or (EPSILON, *phones.silence, *(p for root in roots for p in root))
    entries = [entry for entry in lexicon.entries if entry.word in model.vocabulary]
    lexicon = Lexicon.of([*entries, Entry(UNKNOWN, (phones.oov,))])
    silence = Silence(phones.optional_silence, silence_probability) if silence_probability else None
    plain = LabeledLexicon.of(
        _mark_positions(lexicon, set(table)), model.vocabulary, table, silence
    )
    labeled_lexicon = plain.disambiguated()
    words = labeled_lexicon.words

    questions = _restrict(phone_set.tone_classes if phone_set else (), phones.speech)
    _write_dict(folder / "dict", list_entries(lexicon, words[1:]), phones, roots, questions)
    symbols = labeled_lexicon.input_symbols()
    symbols.append(f"#{len(symbols) - len(table)}")  # prepare_lang.sh adds one, for silence
    save_symbols(folder / "phones.txt", symbols)
    save_lines(folder / "disambig.int", range(len(table), len(symbols)))
    save_words(folder / "words.txt", words)
    save_lines(folder / "oov.txt", [UNKNOWN])
    save_fst(folder / "G.fst", make_grammar_fst(model, words))
    save_fst(folder / "L.fst", make_lexicon_fst(plain, backoff=None))
    save_fst(folder / "L_disambig.fst", make_lexicon_fst(labeled_lexicon, backoff=len(words)))
    graph = compile_graph(model, labeled_lexicon)
    save_fst(folder / "LG.fst", graph.fst)
    return graph


def _write_dict(
    folder: Path,
    entries: Sequence[Entry],
    phones: KaldiPhones,
    roots: PhoneLines,
    questions: PhoneLines,
) -> None:
    """Write the folder that prepare_lang.sh reads."""
    rows_by_file: dict[str, PhoneLines] = {
        "lexicon.txt": [(entry.word, *entry.phones) for entry in entries],
        "lexiconp.txt": [(e.word, f"{e.probability:g}", *e.phones) for e in entries],
        "silence_phones.txt": [(phone,) for phone in phones.silence],
        "optional_silence.txt": [(phones.optional_silence,)],
        "nonsilence_phones.txt": roots,
        "extra_questions.txt": [phones.silence, *questions],
    }
    folder.mkdir()
    for name, rows in rows_by_file.items():
        save_lines(folder / name, map(" ".join, rows))


def _restrict(groups: PhoneLines, phones: Sequence[str]) -> list[list[str]]:
    """Return the groups with only these phones in them, leaving out any that become empty."""
    allowed = set(phones)
    restricted = ([phone for phone in group if phone in allowed] for group in groups)
    return [group for group in restricted if group]


def _group_by_tree_root(phones: Sequence[str], tone_variants: PhoneLines) -> PhoneLines:
    """Return the lines of nonsilence_phones.txt: tone variants together, and the rest alone."""
    roots = _restrict(tone_variants, phones)
    grouped = {phone for root in roots for phone in root}
    return [*roots, *([phone] for phone in phones if phone not in grouped)]


def _mark_positions(lexicon: Lexicon, table: Collection[str]) -> Lexicon:
    """Return the lexicon with the suffix _B, _I, _E or _S on each phone, where the table has it."""
    entries = []
    for word, phones, probability in lexicon.entries:
        positions = "S" if len(phones) == 1 else f"B{'I' * (len(phones) - 2)}E"
        marked = tuple(
            f"{phone}_{position}" if f"{phone}_{position}" in table else phone
            for phone, position in zip(phones, positions, strict=True)
        )
        entries.append(Entry(word, marked, probability))
    return Lexicon(tuple(entries))
