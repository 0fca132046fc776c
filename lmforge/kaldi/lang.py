"""What Kaldi must know of a phone set: its numbers, HMMs and tree questions. Also HCLG."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from lmforge.core.vocabulary import Vocabulary
from lmforge.export.kaldi import SILENCE
from lmforge.graph.fst import EPSILON, Fst
from lmforge.graph.lexicon_fst import LabeledLexicon, Silence, make_lexicon_fst
from lmforge.graph.storage import save_fst, save_lines
from lmforge.kaldi.commands import Runner
from lmforge.lexicon.lexicon import Lexicon
from lmforge.lexicon.phones import PhoneSet
from lmforge.lexicon.sharing import ARPABET

MODEL = "final.mdl"
TREE = "tree"
HCLG = "HCLG.fst"
SILENCE_ID = 1
OPTIONAL_SILENCE = Silence(SILENCE, 0.2)
TRANSITION_SCALES = "--transition-scale=1 --self-loop-scale=0.1"

PHONE_STATES = 3
SYLLABLE_STATES = 6
SILENCE_STATES = 5


def list_phones(phones: PhoneSet) -> tuple[str, ...]:
    """Return the symbols of a model's phones, in the order of their numbers."""
    return (EPSILON, SILENCE, *phones.units)


def label_lexicon(
    lexicon: Lexicon, phones: PhoneSet, silence: Silence | None = OPTIONAL_SILENCE
) -> LabeledLexicon:
    """Number the words and phones of a lexicon that is in a phone set's units."""
    return LabeledLexicon.of(lexicon, Vocabulary.of(lexicon.readings), list_phones(phones), silence)


def write_phone_files(folder: Path, phones: PhoneSet) -> None:
    """Write the topology, and the phone sets, roots and extra questions of the decision tree.

    The tones of one vowel or final share a root, and the tree may ask for any phone's tone.
    """
    ids = {phone: number for number, phone in enumerate(list_phones(phones))}

    def number(groups: Iterable[Sequence[str]]) -> list[str]:
        return [" ".join(str(ids[phone]) for phone in group) for group in groups]

    sets = number([[SILENCE], *phones.tone_variants])
    save_lines(folder / "sets", sets)
    save_lines(folder / "roots", (f"shared split {line}" for line in sets))
    save_lines(folder / "questions", number([[SILENCE], *phones.tone_classes]))

    by_length = {SILENCE_STATES: [SILENCE]}
    for unit in phones.units:
        is_syllable = phones.scheme == "syllable" and unit not in ARPABET
        by_length.setdefault(SYLLABLE_STATES if is_syllable else PHONE_STATES, []).append(unit)
    entries = map(_format_hmm, by_length, number(by_length.values()))
    save_lines(folder / "topo", ["<Topology>", *entries, "</Topology>"])


def _format_hmm(length: int, phone_ids: str) -> str:
    """Return the topology entry of a left-to-right HMM with so many emitting states."""
    states = (
        f"<State> {n} <PdfClass> {n} <Transition> {n} 0.75 <Transition> {n + 1} 0.25 </State>"
        for n in range(length)
    )
    opening = f"<TopologyEntry> <ForPhones> {phone_ids} </ForPhones>"
    return "\n".join([opening, *states, f"<State> {length} </State> </TopologyEntry>"])


def compile_hclg(runner: Runner, labeled_lexicon: LabeledLexicon, grammar: Fst) -> None:
    """Write HCLG in a folder that has MODEL and TREE, given L's entries and G."""
    disambiguated = labeled_lexicon.disambiguated()
    symbols = range(len(disambiguated.tokens), len(disambiguated.input_symbols()))
    save_lines(runner.folder / "disambig", symbols)
    save_fst(runner.folder / "L.fst", make_lexicon_fst(disambiguated, len(disambiguated.words)))
    save_fst(runner.folder / "G.fst", grammar)
    runner.run(
        f"compile-graph --read-disambig-syms=disambig {TRANSITION_SCALES} "
        f"{TREE} {MODEL} L.fst G.fst {HCLG}"
    )
