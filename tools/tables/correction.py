"""Learn the corrector's default weights, which ship as lmforge/correction/weights.json.

    python -m tools.tables.correction DATA [--held-out]

They are fitted at once to the dev files of three recognisers, to right text of several kinds, and
to a few simulated errors in long names, under a large build and a small one. With --held-out
nothing is written: each recogniser is corrected by weights that were fitted to the other two.
"""

import argparse
import os
import random
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from lmforge import api
from lmforge.builds.folder import BuildDir
from lmforge.core.han import HAN
from lmforge.core.locale import YUE_HK
from lmforge.correction.candidates import CandidateFinder
from lmforge.correction.confusions import Confusions
from lmforge.correction.fitting import LabeledLine, Pair, fit_weights, label_line, make_training_set
from lmforge.correction.model import CorrectionModel, arrange_weights, format_model
from lmforge.correction.pairs import read_pairs
from lmforge.io.files import decode_file, split_lines
from lmforge.lexicon.dictionary import load_dictionary
from lmforge.recipe import parse_recipe
from tools.doc_tables import ROOT, read_nonempty_lines, write_lines

FOLDER = ROOT / "build/correction"
WEIGHTS = ROOT / "lmforge/correction/weights.json"
RECOGNIZERS = ("apple", "sensevoice", "google")

# Right text: each file, and the column that holds it.
RIGHT_TEXT = {
    "shopping queries": ("queries/shopping.txt.gz", 0),
    "video queries": ("queries/video.txt.gz", 0),
    "the Hansard": ("text/zh_legco.txt.gz", 0),
    "Cantonese idioms": ("parallel/dictionary_train.tsv", 1),
    "code-mixed speech": ("speech/yue_english_mixed/train.tsv", 4),
    "stories": ("speech/yue_stories/train.tsv", 4),
}
RIGHT_LINES = 300  # of each kind
MAX_LINES_READ = 20_000
SOURCE_WEIGHTS = {"right": 0.5, "simulated": 0.5, "google n-best": 0.5}  # the others have 1
BUILD_WEIGHTS = {"large": 1.0, "small": 0.3}
SIMULATED_NAMES = 120
MAX_SIMULATED_LENGTH = 7
COMMON_CHARACTERS = 2500
L2_WEIGHT = 0.02

# The data has no English errors, no boosts and no tuned confusions, so these are set by hand. The
# others only give the fit a start.
PRIOR = {
    "chinese": -5.0,
    "word_gain": 0.3,
    "sound_distance": -0.7,
    "english": -5.2,
    "english_gain": 0.45,
    "english_distance": -0.7,
    "english_unlisted": 3.0,
    "english_unseen": -1.8,
    "english_name_syllables": 1.6,
    "name_log_boost": 0.4,
    "confusion_rate": 3.5,
    "heard_error_rate": 0.5,
    "said_error_rate": 1.0,
    "phrase_log_odds": 3.5,
}

_CLAUSE = re.compile(r"[^。，；！？,.!?]{5,30}(?![^。，；！？,.!?])")
_LATIN = re.compile("[A-Za-z]")


class Part(NamedTuple):
    """The labelled lines of one recogniser, or of right text, under one build."""

    build: str
    source: str
    lines: list[LabeledLine]


def list_places(data: Path, min_length: int) -> list[str]:
    """Return Hong Kong's streets, stops, estates and schools, as runs of Han characters."""
    files = [data / "gold/hk_streets.tsv", *sorted((data / "names").iterdir())]
    cells = (line.split("\t")[0] for file in files for line in read_nonempty_lines(file))
    return sorted({run for cell in cells for run in re.findall(f"[{HAN}]{{{min_length},}}", cell)})


def make_builds(data: Path) -> dict[str, BuildDir]:
    """Return a large build and a small one, which are made unless they are there already."""
    os.environ["LMFORGE_DATA"] = str(data)
    write_lines(FOLDER / "places.txt", list_places(data, 3))
    write_lines(FOLDER / "short-places.txt", list_places(data, 2))
    sources = {
        "trends": {"path": str(data / "queries/hk_trends_train.tsv"), "column": 1},
        "names": {"names": "short-places.txt"},
    }
    small = parse_recipe({"sources": sources, "evaluate": {"decode": 0}}, "small", FOLDER)
    recipes = {"large": ROOT / "recipes/correction.toml", "small": small}
    for name, recipe in recipes.items():
        if not (FOLDER / name).exists():
            api.build(recipe, FOLDER / name)
    return {name: BuildDir(FOLDER / name) for name in recipes}


def split_right_text(path: Path, column: int) -> tuple[list[str], list[str]]:
    """Return two samples of a file's clauses with none in common: to learn from, and to check."""
    lines = islice(filter(None, split_lines(decode_file(path, "utf-8"))), MAX_LINES_READ)
    cells = (line.split("\t")[column] for line in lines)
    clauses = sorted({clause.strip() for cell in cells for clause in _CLAUSE.findall(cell)})
    random.Random(0).shuffle(clauses)
    return clauses[:RIGHT_LINES], clauses[RIGHT_LINES : 3 * RIGHT_LINES]


def simulate_long_names(data: Path, contexts: list[str]) -> Iterator[Pair]:
    """Yield long names with a homophone or two in them, alone and after other words.

    Nearly all names in the real outputs have three syllables, which teaches little about longer.
    """
    dictionary = load_dictionary(YUE_HK)
    homophones: dict[object, list[str]] = {}
    for character, _ in dictionary.character_counts.most_common(COMMON_CHARACTERS):
        homophones.setdefault(next(iter(dictionary.readings(character)), ()), []).append(character)
    rng = random.Random(0)
    names = [name for name in list_places(data, 4) if len(name) <= MAX_SIMULATED_LENGTH]
    for name in rng.sample(names, SIMULATED_NAMES):
        heard = list(name)
        for index in rng.choices(range(len(name)), k=2):
            reading = next(iter(dictionary.readings(name[index])), None)
            heard[index] = rng.choice(homophones.get(reading, [name[index]]))
        context = rng.choice(["", rng.choice(contexts)[: rng.randint(2, 5)]])
        yield Pair(context + name, [context + "".join(heard)])


def label_parts(data: Path, builds: dict[str, BuildDir]) -> Iterator[Part]:
    """Yield the training data. English is left out, since all of it would be right."""
    pairs = {}
    for recognizer in RECOGNIZERS:
        pairs[recognizer] = read_pairs(data / f"recognised/{recognizer}_dev.tsv")
    pairs["google n-best"] = pairs["google"]
    pairs["google"] = [Pair(reference, nbest[:1]) for reference, nbest in pairs["google"]]
    right = [split_right_text(data / name, column)[0] for name, column in RIGHT_TEXT.values()]
    right.append([pair.reference for pair in pairs["apple"][: 2 * RIGHT_LINES]])
    pairs["right"] = [Pair(text, [text]) for texts in right for text in texts]
    pairs["simulated"] = list(simulate_long_names(data, right[-1]))

    for build_name, build in builds.items():
        finder = CandidateFinder(build)
        for source, some in pairs.items():
            if build_name == "small" and source.startswith("google"):
                continue  # it names no places, and right text shows that as well
            chinese = (pair for pair in some if not _LATIN.search(pair.hypotheses[0]))
            lines = [label_line(finder, pair, Confusions()) for pair in chinese]
            yield Part(build_name, source, lines)


def fit_model(parts: list[Part]) -> CorrectionModel:
    """Return the model that fits the parts best."""
    sets = []
    for build, source, lines in parts:
        weight = BUILD_WEIGHTS[build] * SOURCE_WEIGHTS.get(source, 1.0)
        sets.append(make_training_set(lines, Confusions(), weight))
    return CorrectionModel(fit_weights(sets, arrange_weights(PRIOR), L2_WEIGHT))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--held-out", action="store_true")
    given = parser.parse_args()
    data = given.data.resolve()
    parts = list(label_parts(data, make_builds(data)))
    if not given.held_out:
        WEIGHTS.write_bytes(format_model(fit_model(parts)))
        return
    for recognizer in RECOGNIZERS:
        model = fit_model([part for part in parts if not part.source.startswith(recognizer)])
        for build, source, lines in parts:
            if source == recognizer:
                before = sum(line.count_errors(None) for line in lines)
                after = sum(line.count_errors(model) for line in lines)
                print(f"{source}, {build} build: {before} errors to {after}")


if __name__ == "__main__":
    main()
