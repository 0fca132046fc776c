"""Build recipes/cantonese-registers.toml, and tabulate each model's perplexity on each kind of
text.

Usage: python -m experiments.cantonese_registers DATA
"""

import sys
from pathlib import Path

import pycantonese

from lmforge.api._build import build
from lmforge.cli.console import step
from lmforge.core.han import is_han, split_mixed_tokens
from lmforge.core.locale import YUE_HK
from lmforge.normalize.script.variants import canonicalize_variants
from lmforge.translate.terms import mark_terms
from lmforge.translate.translator import load_shipped_translator
from tools.doc_tables import ROOT, read_nonempty_lines, update_doc_table, write_lines

TEXT = ROOT / "build" / "cantonese-registers-text"
FIRST_COUNCIL_ROW = 651


def split_texts(data: Path) -> dict[str, list[str]]:
    """Held-out text is the end of its file, so it shares no debate or thread with training text."""
    hansard = read_nonempty_lines(data / "text" / "zh_legco.txt.gz")
    forum = read_nonempty_lines(data / "text" / "yue_lihkg.txt.gz")
    rows = (data / "parallel" / "ud_hk.tsv").read_text(encoding="utf-8").splitlines()
    council = [row.split("\t") for row in rows[FIRST_COUNCIL_ROW - 1 :]]
    # The Hansard repeats its set phrases, whose translations would then be test sentences.
    sitting = {canonicalize_variants(row[0], YUE_HK) for row in council}
    tenth = len(forum) // 10
    talk = pycantonese.hkcancor().words(by_utterance=True)
    return {
        "hansard.train": [
            line for line in hansard[:-2000] if canonicalize_variants(line, YUE_HK) not in sitting
        ],
        "hansard.test": hansard[-2000:],
        "forum.train": forum[: -2 * tenth],
        "forum.dev": forum[-2 * tenth : -tenth],
        "forum.test": forum[-tenth:],
        "council.test": [row[1] for row in council],
        "conversation.test": ["".join(words) for words in talk],
    }


def term_share(text: list[str]) -> str:
    """The share of Han characters that are in Cantonese terms."""
    joined = canonicalize_variants("\n".join(text), YUE_HK)
    marked = zip(split_mixed_tokens(joined), mark_terms(joined), strict=True)
    han = [in_term for token, in_term in marked if is_han(token)]
    return f"{sum(han) / len(han):.1%}"


def main(data: Path) -> None:
    texts = split_texts(data)
    for name, text in texts.items():
        write_lines(TEXT / f"{name}.txt", text)
    report = build(
        ROOT / "recipes" / "cantonese-registers.toml",
        ROOT / "build" / "cantonese-registers",
        progress=step,
    )

    tests = {
        name: report["perplexity"][name] for name in ("standard", "formal", "forum", "conversation")
    }
    rows = [
        ["Standard Chinese", *(f"{test['sources']['standard']:.1f}" for test in tests.values())],
        ["formal Cantonese", *(f"{test['sources']['formal']:.1f}" for test in tests.values())],
        ["colloquial", *(f"{test['exact']:.1f}" for test in tests.values())],
        ["(forum text alone)", *(f"{test['sources']['forum']:.1f}" for test in tests.values())],
    ]
    update_doc_table("cantonese-registers", ["perplexity", *tests], rows)
    print(f"\nThe forum text has weight {report['sources']['forum']['weight']:.2f}.\n")
    hansard = [canonicalize_variants(line, YUE_HK) for line in texts["hansard.train"]]
    texts["hansard.train, translated"] = load_shipped_translator().translate_all(hansard)
    shares = ((name, term_share(texts[name])) for name in sorted(texts) if "dev" not in name)
    update_doc_table("terms", ["text", "Han characters in Cantonese terms"], shares)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
