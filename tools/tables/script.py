"""Learn the tables of the script converter: python -m tools.tables.script DATA

Traditional text is simplified with OpenCC, which gives each Simplified character's candidates and
labelled examples of every choice. One sentence in fifty is held out, and the figures on those are
printed at the end.
"""

import gzip
import json
import re
import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
import opencc
from scipy import optimize, sparse, special

from lmforge.core.han import HAN
from lmforge.core.locale import YUE_HK
from lmforge.normalize.batches import CodePoints, JoinedLines, to_code_points
from lmforge.normalize.script.classifier import WEIGHT_UNIT
from lmforge.normalize.script.convert import convert_each
from lmforge.normalize.script.directions import IN_BOTH_SCRIPTS
from lmforge.normalize.script.homophones import fold_homophones
from lmforge.normalize.script.model import (
    FEATURES,
    HAN_RUN,
    ScriptTables,
    describe_lines,
    extract_contexts,
    extract_letter_contexts,
    load_script_tables,
    parse_script_tables,
)
from lmforge.normalize.script.stand_ins import replace_stand_ins
from lmforge.normalize.script.variants import TABLES, canonicalize_variants, load_usual_variants

# Forums and queries are small, but they are what the converter will meet.
SOURCE_WEIGHTS = {"wikipedia": 1, "hansard": 1, "forums": 3, "queries": 5, "spoken": 2, "words": 2}
MAX_EXAMPLES_PER_CANDIDATE = 25_000
BATCH_SIZE = 10_000  # sentences
L2_PENALTY = 0.5
MIN_WEIGHT = 0.25
# A letter that is surely a letter: d, e and o are typed for characters, l, q and x for oaths.
LETTER = re.compile(f"(?<![a-z0-9])[abcf-kmnpr-wyz](?![a-z0-9])(?:(?=[{HAN}])|(?<=[{HAN}].))", re.I)


class Sentence(NamedTuple):
    """A Traditional sentence and its Simplified form, with the name of its source."""

    source: str
    traditional: str
    simplified: str


class Example(NamedTuple):
    """A weighted training example of one character's classifier.

    Attributes:
        features: The names of its context's features.
        label: The class that its writer typed.
        weight: How many examples it counts as.
        noise: The chance that its writer would have typed `label` while meaning another class.
    """

    features: list[str]
    label: int
    weight: float
    noise: float = 0.0


def read_column(path: Path, column: int = 0) -> list[str]:
    """Return one column of a tab-separated UTF-8 file, which may be gzipped."""
    raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [line.split("\t")[column] for line in raw.decode().rstrip("\n").split("\n")]


def checksum(text: str) -> int:
    """Return a hash of the text that is the same in every run."""
    return zlib.crc32(text.encode())


def read_pycantonese(data: Path, name: str) -> list[str]:
    """Return one of pycantonese's lists, less whatever shares a clause with a test file."""
    tests = [
        *read_column(data / "gold/cantonese_sentences.txt"),
        *read_column(data / "gold/hk_streets.tsv"),
        *read_column(data / "parallel/dictionary_test.tsv", 1),
        *read_column(data / "parallel/ud_hk.tsv", 1),
        *(text for path in data.glob("speech/yue_*/*.tsv") for text in read_column(path, -1)),
    ]
    runs = [HAN_RUN.findall(canonicalize_variants(text, YUE_HK)) for text in tests]
    banned = {"".join(line) for line in runs} | {r for line in runs for r in line if len(r) > 4}
    kept = []
    for text in json.loads((files("pycantonese") / "data" / name).read_text(encoding="utf-8")):
        clauses = HAN_RUN.findall(canonicalize_variants(text, YUE_HK))
        if banned.isdisjoint([*clauses, "".join(clauses)]):
            kept.append(text)
    return kept


def read_sentences(data: Path) -> list[Sentence]:
    """Return the distinct sentences of all the Traditional text, each with its Simplified form."""
    sources = {
        "queries": read_column(data / "queries/hk_trends_train.tsv"),
        "forums": read_column(data / "text/yue_lihkg.txt.gz")
        + read_column(data / "text/yue_openrice.txt.gz"),
        "spoken": read_pycantonese(data, "ctcpc/sents.json"),
        "words": [
            w for w in read_pycantonese(data, "rime_cantonese/chars_to_jyutping.json") if w[1:]
        ],
        "hansard": read_column(data / "text/zh_legco.txt.gz"),
        "wikipedia": read_column(data / "text/yue_wikipedia.txt.gz"),
    }
    simplify = opencc.OpenCC("t2s").convert
    sentences: dict[str, Sentence] = {}
    for source, texts in sources.items():
        for text in texts:
            for part in re.split("[。！？；\0]", canonicalize_variants(text, YUE_HK)):
                if part not in sentences and HAN_RUN.search(part):
                    simplified = simplify(part).replace("枱", "台")
                    # OpenCC keeps 喺, but many who type Simplified write 系 for it.
                    if checksum(part) % 7 < 3:
                        simplified = simplified.replace("喺", "系")
                    sentences[part] = Sentence(source, part, simplified)
    return [s for s in sentences.values() if len(s.traditional) == len(s.simplified)]


def is_held_out(sentence: Sentence) -> bool:
    """Return whether a sentence is held out: one query in five, and one in fifty of the rest."""
    return checksum(sentence.traditional) % (5 if sentence.source == "queries" else 50) == 0


def count_pairs(sentences: Iterable[Sentence]) -> dict[str, Counter[str]]:
    """Return how often each Simplified character stood for each Traditional one."""
    pairs: Counter[tuple[str, str]] = Counter()
    for sentence in sentences:
        pairs.update(zip(sentence.simplified, sentence.traditional, strict=True))
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for (typed, meant), count in pairs.items():
        counts[typed][meant] = count
    return counts


def make_character_rows(counts: dict[str, Counter[str]]) -> list[tuple[str, str, str]]:
    """Return rows of a Simplified character, its candidates and its Traditional-only forms."""
    variants = load_usual_variants(YUE_HK.script)
    simplify = opencc.OpenCC("t2s").convert
    restore = opencc.OpenCC("s2t").convert
    every = [c for c in map(chr, range(0x3400, 0x32400)) if HAN_RUN.match(c) and c not in variants]
    forms: dict[str, str] = defaultdict(str, {"台": "枱"})
    for char in every:
        typed = simplify(char)
        if typed != char and char not in IN_BOTH_SCRIPTS:
            forms[typed] += char
    traditional = set("".join(forms.values()))

    rows = []
    for typed in sorted({*every, *forms} - traditional):
        seen = counts.get(typed, Counter())
        total = seen.total()
        meant = {c for c, n in seen.items() if c != typed and n >= 8 and n >= total / 2000}
        meant.add(canonicalize_variants(restore(typed), YUE_HK))
        # Big5's first level is the everyday Traditional characters.
        everyday = b"\xa4" <= typed.encode("big5", "ignore") < b"\xc7"
        if seen[typed] >= (total / 1000 if everyday else max(8, total / 30)):
            meant.add(typed)
        ranked = "".join(sorted(meant, key=lambda char: (-seen[char], char)))
        if typed in variants:
            ranked = typed  # settled before anything is chosen, and no sign of either script
        if ranked != typed or typed in forms:
            rows.append((typed, ranked, forms.get(typed, "")))
    return rows


def choice_examples(
    sentences: list[Sentence], table: ScriptTables, counts: dict[str, Counter[str]]
) -> Iterator[tuple[str, list[Example]]]:
    """Yield each ambiguous character with its examples. Common choices in prose are sampled."""
    occurrences: dict[str, list[tuple[CodePoints, int, float]]] = defaultdict(list)
    for first in range(0, len(sentences), BATCH_SIZE):
        batch = sentences[first : first + BATCH_SIZE]
        lines = JoinedLines([sentence.simplified for sentence in batch])
        positions = np.flatnonzero(np.isin(lines.codes, to_code_points("".join(table.ambiguous))))
        contexts = extract_contexts(lines, positions, table.folding)
        indices = lines.find_lines(positions)
        places = zip(indices.tolist(), (positions - lines.starts[indices]).tolist(), strict=True)
        for (index, place), context in zip(places, contexts, strict=True):
            sentence = batch[index]
            typed = sentence.simplified[place]
            meant = sentence.traditional[place]
            is_prose = sentence.source in ("wikipedia", "hansard")
            stride = 1 + counts[typed][meant] // MAX_EXAMPLES_PER_CANDIDATE if is_prose else 1
            label = table.candidates[typed].find(meant)
            if label >= 0 and (first + index) % stride == 0:
                weight = stride * SOURCE_WEIGHTS[sentence.source]
                occurrences[typed].append((context, label, weight))
    for typed, meant in table.candidates.items():
        if meant[1:]:
            found = occurrences[typed]
            yield typed, [Example(FEATURES.name(c), label, weight) for c, label, weight in found]


def letter_examples(sentences: list[Sentence], data: Path, table: ScriptTables) -> list[Example]:
    """Return the examples that tell a typed d that means 啲 (label 1) from a letter.

    They are the contexts of 啲 itself, and those of letters that are surely letters.
    """
    queries = (
        q for name in ("shopping", "video") for q in read_column(data / f"queries/{name}.txt.gz")
    )
    texts = [(sentence.simplified, SOURCE_WEIGHTS[sentence.source]) for sentence in sentences]
    texts += [(query, 1) for query in queries]
    examples = []
    for label, pattern in enumerate((LETTER, re.compile("啲"))):
        chosen = [(text, weight) for text, weight in texts if pattern.search(text)]
        descriptions = describe_lines(JoinedLines([text for text, _ in chosen]))
        for (text, weight), description in zip(chosen, descriptions, strict=True):
            for match in pattern.finditer(text):
                as_typed, _ = extract_letter_contexts(text, *match.span(), table.folding)
                examples.append(Example(FEATURES.name(np.r_[as_typed, description]), label, weight))
    return examples


def fit(examples: list[Example], classes: int) -> dict[str, tuple[int, ...]]:
    """Fit a logistic regression, and then refit it on the features with large weights.

    Returns:
        Each kept feature's weights for the later classes against the first, in `WEIGHT_UNIT`s.
    """
    seen: Counter[str] = Counter()
    for example in examples:
        seen.update(example.features)
    # A feature seen once is kept only where it speaks against the commonest choice.
    rare = {feature for example in examples if example.label for feature in example.features}
    names = sorted({"*", *(name for name, n in seen.items() if n > 1 or name in rare)})
    index = {name: column for column, name in enumerate(names)}
    columns = [[index[f] for f in example.features if f in index] for example in examples]
    starts = np.cumsum([0, *map(len, columns)])
    flat = np.array([column for row in columns for column in row], dtype=np.int32)
    design = sparse.csr_array((np.ones(len(flat)), flat, starts), shape=(len(columns), len(names)))
    # The likelihood of each example's label, under each class that may have been meant.
    noise = np.array([example.noise for example in examples])[:, None]
    likelihoods = np.maximum(np.eye(classes)[[example.label for example in examples]], noise)
    sample_weights = np.array([example.weight for example in examples], dtype=float)[:, None]

    def solve(matrix: sparse.csr_array) -> np.ndarray:
        # Scaling each feature by its frequency lets L-BFGS finish in a few dozen steps.
        scale = (L2_PENALTY + 0.02 * (matrix.T @ sample_weights)) ** -0.5

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            weights = scale * scaled.reshape(-1, classes - 1)
            priors = special.softmax(np.pad(matrix @ weights, ((0, 0), (1, 0))), axis=1)
            joint = priors * likelihoods
            evidence = joint.sum(axis=1, keepdims=True)
            residuals = sample_weights * (priors - joint / evidence)
            gradient = matrix.T @ residuals[:, 1:] + L2_PENALTY * weights
            value = L2_PENALTY / 2 * (weights**2).sum() - (sample_weights * np.log(evidence)).sum()
            return value, (scale * gradient).ravel()

        start = np.zeros(matrix.shape[1] * (classes - 1))
        found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 50})
        return np.asarray(scale * found.x.reshape(-1, classes - 1))

    is_kept = np.abs(solve(design)).max(axis=1) >= MIN_WEIGHT
    is_kept[index["*"]] = True
    kept = np.flatnonzero(is_kept)
    rounded = np.rint(solve(design[:, kept]) / WEIGHT_UNIT).astype(int).tolist()
    return {names[column]: tuple(row) for column, row in zip(kept, rounded, strict=True)}


def format_weights(typed: str, weights: dict[str, tuple[int, ...]]) -> str:
    """Return a character's line of script_weights.tsv, with features grouped by equal weights."""
    groups = defaultdict(list)
    for feature, values in weights.items():
        groups[values].append(feature)
    cells = (" ".join([",".join(map(str, values)), *groups[values]]) for values in sorted(groups))
    return "\t".join([typed, *cells]) + "\n"


def should_stay(text: str) -> bool:
    """Return whether the text has no stand-in, and no Simplified character that Big5 lacks."""
    strays = load_script_tables().simplified.intersection(text)
    is_traditional = all(char.encode("big5", "ignore") for char in strays)
    return is_traditional and replace_stand_ins([text], YUE_HK) == [text]


def report(held_out: list[Sentence]) -> None:
    """Print each source's error rates on held-out Traditional text, and on its Simplified form."""

    def error_rate(pairs: list[tuple[str, str]]) -> float:
        converted = convert_each([given for given, _ in pairs], YUE_HK)
        errors = sum(
            fold_homophones(got) != fold_homophones(expected)
            for result, (_, text) in zip(converted, pairs, strict=True)
            for got, expected in zip(result, text, strict=True)
        )
        return 100 * errors / sum(len("".join(HAN_RUN.findall(text))) for _, text in pairs)

    for source in SOURCE_WEIGHTS:
        chosen = [s for s in held_out if s.source == source and should_stay(s.traditional)]
        harmed = error_rate([(s.traditional, s.traditional) for s in chosen])
        lost = error_rate([(s.simplified, s.traditional) for s in chosen])
        print(f"{source}: {harmed:.3f}% harmed, {lost:.3f}% not restored")


def learn(sentences: list[Sentence], data: Path) -> None:
    """Learn and write the table of characters and the classifiers, less the held-out sentences."""
    training = [sentence for sentence in sentences if not is_held_out(sentence)]
    # Some of the text is itself Simplified. A first table finds it, and the second is without it.
    draft = parse_script_tables(make_character_rows(count_pairs(training)))
    strays = {char for char in draft.simplified if not char.encode("big5", "ignore")}
    training = [sentence for sentence in training if strays.isdisjoint(sentence.traditional)]
    counts = count_pairs(training)
    rows = make_character_rows(counts)
    table = parse_script_tables(rows)

    weights = [
        format_weights(typed, fit(examples, len(table.candidates[typed])))
        for typed, examples in choice_examples(training, table, counts)
    ]
    weights.append(format_weights("d", fit(letter_examples(training, data, table), 2)))
    header = "# Learned: a Simplified character, its candidates, its Traditional-only forms.\n"
    text = header + "".join("\t".join(row) + "\n" for row in rows)
    Path(str(TABLES / "script_characters.tsv")).write_text(text, encoding="utf-8")
    packed = gzip.compress("".join(weights).encode(), mtime=0)
    Path(str(TABLES / "script_weights.tsv.gz")).write_bytes(packed)


def main(data: Path) -> None:
    """Write the tables from the folder of public data, and print the held-out error rates."""
    sentences = read_sentences(data)
    learn(sentences, data)
    report([sentence for sentence in sentences if is_held_out(sentence)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
