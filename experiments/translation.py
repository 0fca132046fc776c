"""Score the shipped rules on the two test sets, beside copying and rules without classes.

Usage: python -m experiments.translation DATA
"""

import re
import sys
from pathlib import Path

from nltk.translate.bleu_score import corpus_bleu
from nltk.translate.chrf_score import corpus_chrf
from rapidfuzz.distance import Levenshtein

from lmforge.core.han import HAN
from lmforge.translate.learning import learn_rules
from lmforge.translate.pairs import read_pairs
from lmforge.translate.translator import Translator, load_shipped_translator
from tools.doc_tables import update_doc_table

TOKEN = re.compile(f"[{HAN}]|[a-z]+|\\d")


def scores(translations: list[str], references: list[str]) -> list[str]:
    """Edit rate, chrF and BLEU, over Han characters, Latin words and digits."""
    got, wanted = ([TOKEN.findall(t.lower()) for t in side] for side in (translations, references))
    edits = sum(map(Levenshtein.distance, got, wanted)) / sum(map(len, wanted))
    chrf = corpus_chrf(wanted, got, beta=2)
    bleu = corpus_bleu([[reference] for reference in wanted], got)
    return [f"{100 * score:.1f}" for score in (edits, chrf, bleu)]


def main(data: Path) -> None:
    training = read_pairs(data / "parallel" / "dictionary_train.tsv")
    translators = {
        "words only": Translator(learn_rules(training, classes=0)),
        "words and classes": load_shipped_translator(),
    }
    rows = []
    for name in ("dictionary_test", "ud_hk"):
        pairs = read_pairs(data / "parallel" / f"{name}.tsv")
        sources, references = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        rows.append([name, "copy", 0, *scores(sources, references)])
        for kind, translator in translators.items():
            figures = scores(translator.translate_all(sources), references)
            rows.append([name, kind, len(translator.rules), *figures])
    update_doc_table(
        "translation", ["test set", "method", "rules", "edit rate %", "chrF", "BLEU"], rows
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
