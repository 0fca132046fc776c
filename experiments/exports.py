"""What the homophone replacer mends and harms, and how well hotwords foretell missed names.

The build has Hong Kong's trending searches, and its place names as the list. The replacer's
constants were chosen on the dev file.

Usage: python -m experiments.exports DATA
"""

import re
import sys
from collections.abc import Callable
from pathlib import Path

import kaldifst
import regex
from rapidfuzz.distance import Levenshtein

from lmforge import api
from lmforge.builds.folder import BuildDir
from lmforge.core.han import HAN
from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.export.hotwords import rank_hotwords
from lmforge.normalize.script.convert import convert_each
from tools.doc_tables import ROOT, read_nonempty_lines, update_doc_table, write_lines

WORK = ROOT / "build/exports"
PAGE = ROOT / "docs/export.md"
TOKEN = re.compile(f"[{HAN}]|[a-z]+|\\d")
NUM_FORUM_POSTS = 2000


def load_replacer(folder: Path) -> Callable[[str], str]:
    """Return sherpa-onnx's replacer: its reading of the lexicon, around the library that it calls.

    sherpa-onnx itself applies the replacer only to what it has just decoded.
    """
    lexicon = dict(line.split() for line in read_nonempty_lines(folder / "lexicon.txt"))
    lexicon = {word: f"{said}1" if said[-1] > "4" else said for word, said in lexicon.items()}
    normalizer = kaldifst.TextNormalizer(str(folder / "replace.fst"))

    def replace_run(run: re.Match[str]) -> str:
        return normalizer.normalize(list(run[0]), [lexicon.get(word, word) for word in run[0]])

    return lambda text: re.sub("[^\x00-\u07ff]+", replace_run, text)


def read_place_names(data: Path) -> list[str]:
    """Return each run of three or more Han characters in the lists of streets and places."""
    lists = [data / "gold/hk_streets.tsv", *(data / "names").glob("*.tsv")]
    cells = (line.split("\t")[0] for path in lists for line in read_nonempty_lines(path))
    return sorted({run for cell in cells for run in re.findall(f"[{HAN}]{{3,}}", cell)})


def read_pairs(path: Path) -> tuple[list[str], list[str]]:
    """Return a file's references and recognised texts."""
    rows = [line.split("\t") for line in read_nonempty_lines(path)]
    return [row[0] for row in rows], [row[1] for row in rows]


def split_tokens(texts: list[str]) -> list[list[str]]:
    return [TOKEN.findall(text.lower()) for text in convert_each(texts, YUE_HK)]


def count_errors(hypotheses: list[str], references: list[str]) -> int:
    pairs = zip(split_tokens(hypotheses), split_tokens(references), strict=True)
    return sum(Levenshtein.distance(*pair) for pair in pairs)


def find_missed_names(hypotheses: list[str], references: list[str], names: list[str]) -> list[str]:
    """Return each use of a name in the references that its hypothesis lacks."""
    pattern = regex.compile(r"\L<names>", names=set(convert_each(names, YUE_HK)))
    sides = (convert_each(side, YUE_HK) for side in (hypotheses, references))
    return [
        name
        for hypothesis, reference in zip(*sides, strict=True)
        for name in pattern.findall(reference)
        if name not in hypothesis
    ]


def format_harm(replace: Callable[[str], str], texts: list[str]) -> str:
    """Return the share of right text's tokens that the replacer changes."""
    changed = count_errors(list(map(replace, texts)), texts)
    return f"{changed / sum(map(len, split_tokens(texts))):.3%}"


def measure_replacer(data: Path, build: Path, names: list[str]) -> None:
    replacers = {}
    for script in ("traditional", "simplified"):
        api.export(build, WORK / script, "sherpa-replace", script=script)
        replacers[script] = load_replacer(WORK / script)
    rows = []
    for title, name, script in (
        ("Apple, dev", "apple_dev", "traditional"),
        ("Apple, test", "apple_test", "traditional"),
        ("SenseVoice, dev", "sensevoice_dev", "simplified"),
    ):
        replace = replacers[script]
        references, before = read_pairs(data / f"recognised/{name}.tsv")
        sides = before, list(map(replace, before))
        missed = (len(find_missed_names(side, references, names)) for side in sides)
        errors = (count_errors(side, references) for side in sides)
        right = references if script == "traditional" else convert_each(references, CMN_CN)
        counts = ("{:,} to {:,}".format(*pair) for pair in (missed, errors))
        rows.append([title, *counts, format_harm(replace, right)])
    posts = read_nonempty_lines(data / "text/yue_lihkg.txt.gz")[:NUM_FORUM_POSTS]
    rows.append(["LIHKG forum posts", "", "", format_harm(replacers["traditional"], posts)])
    headers = ["text", "missed names", "errors", "right text changed"]
    update_doc_table("replacer", headers, rows, PAGE)


def measure_hotwords(data: Path, build: Path, names: list[str]) -> None:
    """Compare the estimated probability of missing a name with how often Apple did."""
    ranked = rank_hotwords(BuildDir(build))
    estimates = {hotword.spoken: hotword.miss_probability for hotword in ranked}
    references, hypotheses = read_pairs(data / "recognised/apple_dev.tsv")
    used = find_missed_names([""] * len(references), references, names)
    missed = find_missed_names(hypotheses, references, names)
    rows = []
    for title, is_hard in (("under 0.5", False), ("0.5 or more", True)):
        num_used, num_missed = (
            sum((estimates[name] >= 0.5) == is_hard for name in group if name in estimates)
            for group in (used, missed)
        )
        rows.append([title, num_used, f"{num_missed / num_used:.0%}"])
    update_doc_table("hotwords", ["estimate", "uses of names", "missed by Apple"], rows, PAGE)


def main(data: Path) -> None:
    names = read_place_names(data)
    write_lines(WORK / "names.txt", names)
    recipe = [
        f'sources.trends = {{path = "{data.resolve()}/queries/hk_trends_train.tsv", column = 1}}',
        'sources.places.names = "names.txt"',
        "rescoring.units = []",
        "evaluate.decode = 0",
    ]
    write_lines(WORK / "recipe.toml", recipe)
    api.build(WORK / "recipe.toml", WORK / "build")
    measure_replacer(data, WORK / "build", names)
    measure_hotwords(data, WORK / "build", names)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
