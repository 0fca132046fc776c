"""From an ARPA file of 10M n-grams to LG.fst: lmforge's tries against kaldilm and Pynini.

The lexicon is in initials and tonal finals. The peers are given L.fst and words.txt ready made,
and run as two processes, so that Pynini does not carry kaldilm's memory.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import LMFORGE, Bench, Row

SIZE = 10_000_000
ARPA, LEXICON, TOKENS = Path("graph.arpa"), Path("graph.lexicon"), Path("graph.tokens")
OURS, THEIRS = "graph.tries.fst", "graph.pynini.fst"


def run(bench: Bench) -> Iterator[Row]:
    """Yield the time, memory and file size of both ways to LG."""
    options = f"--order 4 --smoothing kneser-ney --size {SIZE}"
    bench.run(f"{LMFORGE} train {bench.prose()} {options} -o {ARPA}")
    bench.run(_command(prepare))
    ours = bench.run(_command(compile_with_lmforge))
    theirs = bench.run(f"{_command(convert_with_kaldilm)} && {_command(compile_with_pynini)}")
    our_mb, their_mb = ((bench.work / name).stat().st_size / 1e6 for name in (OURS, THEIRS))
    yield Row(
        f"ARPA to LG.fst, {bench.arpa_size(ARPA):,} n-grams",
        f"{ours}; file of {our_mb:,.0f} MB",
        f"kaldilm and Pynini: {theirs}; file of {their_mb:,.0f} MB",
        f"{theirs.seconds / ours.seconds:.1f} times as fast, "
        f"in {ours.peak_mb / theirs.peak_mb:.0%} of the memory",
    )


def _command(step: Callable[[], None]) -> str:
    call = f"from benchmarks.graph import {step.__name__} as step; step()"
    return f"PYTHONPATH='{Path(__file__).resolve().parents[1]}' {sys.executable} -c '{call}'"


def prepare() -> None:
    """Write each side's inputs, and fill Numba's cache by compiling the unigrams alone."""
    from dataclasses import replace

    from lmforge.core.locale import YUE_HK
    from lmforge.graph.lexicon_fst import LabeledLexicon, make_lexicon_fst
    from lmforge.graph.lg import compile_graph
    from lmforge.graph.storage import save_fst, save_lines, save_words
    from lmforge.graph.tokens.inventory import map_to_phones
    from lmforge.lexicon.lexicon import build_lexicon, format_lexicon
    from lmforge.lexicon.phones import get_phone_set
    from lmforge.ngram.arpa.reader import read_arpa

    with ARPA.open("rb") as file:
        model = read_arpa(file, str(ARPA))
    readings = build_lexicon(model.vocabulary.words, YUE_HK)
    token_lexicon = map_to_phones(readings, get_phone_set(YUE_HK, "initial-final"))
    LEXICON.write_text(format_lexicon(token_lexicon.lexicon), encoding="utf-8")
    save_lines(TOKENS, token_lexicon.tokens)
    labeled_lexicon = LabeledLexicon.of(
        token_lexicon.lexicon, model.vocabulary, token_lexicon.tokens
    ).disambiguated()
    save_fst(
        Path("graph.L.fst"), make_lexicon_fst(labeled_lexicon, backoff=len(labeled_lexicon.words))
    )
    save_words(Path("graph.words"), labeled_lexicon.words)
    compile_graph(replace(model, levels=model.levels[:1]), labeled_lexicon)


def compile_with_lmforge() -> None:
    """Compile LG with lmforge."""
    from lmforge.graph.lg import make_search_graph
    from lmforge.graph.storage import save_fst
    from lmforge.lexicon.lexicon import parse_lexicon
    from lmforge.ngram.arpa.reader import read_arpa

    with ARPA.open("rb") as file:
        model = read_arpa(file, str(ARPA))
    lexicon = parse_lexicon(LEXICON.read_text(encoding="utf-8"))
    save_fst(Path(OURS), make_search_graph(model, lexicon, TOKENS.read_text("utf-8").split()).fst)


def convert_with_kaldilm() -> None:
    """Convert the ARPA file to G with kaldilm."""
    import kaldilm

    kaldilm.arpa2fst(
        str(ARPA), "graph.G.fst", disambig_symbol="#0", read_symbol_table="graph.words"
    )


def compile_with_pynini() -> None:
    """Compile LG with Pynini. It is minimised with its weights as labels, as Kaldi does it."""
    import pynini

    lg = pynini.compose(pynini.Fst.read("graph.L.fst"), pynini.Fst.read("graph.G.fst"))
    lg = pynini.determinize(lg)
    mapper = pynini.EncodeMapper(lg.arc_type(), encode_labels=True, encode_weights=True)
    lg.encode(mapper).minimize().decode(mapper).write(THEIRS)
