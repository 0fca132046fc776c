"""What `correct` does to four recognisers' text and to right text, in docs/recognisers.md.

Usage: python -m experiments.correction DATA

The builds and Whisper's transcripts are kept in build/correction, and are made only if missing.
Whisper needs the extra `audio`.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import regex

from lmforge.audio.manifest import read_manifest
from lmforge.core.han import join_words
from lmforge.correction.clauses import list_words
from lmforge.correction.corrector import Corrector
from lmforge.correction.edits import fold_spellings
from lmforge.correction.fitting import Pair
from lmforge.correction.pairs import read_pairs
from lmforge.correction.tuning import tune_model
from lmforge.metrics.error_rate import compute_error_rate, compute_paired_difference
from tools.doc_tables import ROOT, read_nonempty_lines, update_doc_table, write_lines
from tools.tables.correction import FOLDER, RIGHT_TEXT, list_places, make_builds, split_right_text

PAGE = ROOT / "docs/recognisers.md"
COMMANDS = Path(__file__).with_name("spoken_commands.txt")
MAX_RIGHT_LINES = 600
UNSEEN_RIGHT_TEXT = {  # kinds that the default weights were not fitted to
    "Mandarin news": ("text/zh_peoples_daily_words.txt.gz", 0),
    "English queries": ("queries/english.txt.gz", 0),
    "Hong Kong's later queries": ("queries/hk_trends_dev.txt", 0),
}


class Scorer:
    """Compares texts in spoken form, with spellings that are all right counted as one."""

    def __init__(self, corrector: Corrector, places: Sequence[str]) -> None:
        self._normalizer = corrector.finder.normalizer
        self._names = regex.compile(r"\L<names>", names=self.fold(places))

    def fold(self, texts: Sequence[str]) -> list[str]:
        """Return the texts as they are compared."""
        return [join_words(fold_spellings(list_words(text, self._normalizer))) for text in texts]

    def count_missed_names(self, references: Sequence[str], texts: Sequence[str]) -> int:
        """Return how many of the references' listed names the folded texts lack."""
        pairs = zip(references, texts, strict=True)
        return sum(name not in text for said, text in pairs for name in self._names.findall(said))


def transcribe_with_whisper(data: Path) -> list[Pair]:
    """Return the Common Voice clips' references with what openai/whisper-small makes of them."""
    clips = read_manifest(str(data / "speech/yue_common_voice/test.tsv"))
    kept = FOLDER / "whisper-small.tsv"
    if not kept.exists():
        import soundfile
        from transformers import pipeline

        whisper = pipeline("automatic-speech-recognition", "openai/whisper-small", dtype="bfloat16")
        settings = {"language": "zh", "num_beams": 1, "max_new_tokens": 64}
        lines = []
        for clip in clips:
            samples, _ = soundfile.read(clip.path, dtype="float32")
            lines.append(f"{clip.id}\t{whisper(samples, generate_kwargs=settings)['text'].strip()}")
        write_lines(kept, lines)
    texts = dict(line.split("\t") for line in read_nonempty_lines(kept))
    return [Pair(clip.text, [texts[clip.id]]) for clip in clips]


def list_systems(data: Path) -> Iterator[tuple[str, list[Pair], list[Pair]]]:
    """Yield each recogniser's name, its dev pairs if it has any, and its test pairs."""
    for name, file in (("Apple", "apple"), ("SenseVoice", "sensevoice"), ("Google", "google")):
        splits = [read_pairs(data / f"recognised/{file}_{split}.tsv") for split in ("dev", "test")]
        dev, test = ([Pair(text, nbest[:1]) for text, nbest in pairs] for pairs in splits)
        yield name, dev, test
        if splits != [dev, test]:
            yield f"{name}, n-best lists", splits[0], splits[1]
    yield "whisper-small", [], transcribe_with_whisper(data)


def measure_recognizers(
    data: Path, large: Corrector, small: Corrector, scorer: Scorer
) -> Iterator[list[object]]:
    """Yield a row for each recogniser under each way of correcting it."""
    for name, dev, test in list_systems(data):
        references = scorer.fold([pair.reference for pair in test])
        heard = scorer.fold([pair.hypotheses[0] for pair in test])
        missed = scorer.count_missed_names(references, heard)
        before = compute_error_rate(references, heard) or 0.0
        yield [f"{name}, {len(test):,}", "none", f"{before:.2f}", "", "", "", missed]

        correctors = {"defaults": large}
        if dev:
            model, _ = tune_model(large.finder, dev)
            correctors[f"tuned on {len(dev):,}"] = large.with_model(model)
        if name == "Apple":
            correctors["defaults, small build"] = small
        for how, corrector in correctors.items():
            corrected = scorer.fold([corrector.correct(pair.hypotheses).text for pair in test])
            change = compute_paired_difference(references, heard, corrected)
            after = compute_error_rate(references, corrected) or 0.0
            low, high = change.interval or (0.0, 0.0)
            yield [
                "",
                how,
                f"{after:.2f}",
                f"{change.difference:+.2f} ({low:+.2f} to {high:+.2f})",
                f"{100 * (1 - after / before):.1f}",
                f"{change.better} / {change.worse}",
                scorer.count_missed_names(references, corrected),
            ]


def measure_harm(
    data: Path, correctors: Sequence[Corrector], scorer: Scorer
) -> Iterator[list[object]]:
    """Yield, for each kind of right text, the share of its words that each corrector changes."""
    kinds = {"in-car and assistant commands, model-written": read_nonempty_lines(COMMANDS)}
    for kind, (file, column) in UNSEEN_RIGHT_TEXT.items():
        first, second = split_right_text(data / file, column)
        kinds[kind] = [*second, *first][:MAX_RIGHT_LINES]
    for kind, (file, column) in RIGHT_TEXT.items():
        _, kinds[kind] = split_right_text(data / file, column)
    for kind, lines in kinds.items():
        given = scorer.fold(lines)
        outputs = (scorer.fold([each.correct(line).text for line in lines]) for each in correctors)
        yield [kind, len(lines), *(f"{compute_error_rate(given, out):.2f}" for out in outputs)]


def main(folder: str) -> None:
    data = Path(folder).resolve()
    builds = make_builds(data)
    large = Corrector.load(builds["large"])
    small = Corrector.load(builds["small"])
    scorer = Scorer(large, list_places(data, 3))
    headers = [
        *("recogniser, utterances", "correction", "errors %", "change (95% interval)"),
        *("% fewer", "better / worse", "names missed"),
    ]
    update_doc_table("correction", headers, measure_recognizers(data, large, small, scorer), PAGE)
    headers = ["right text", "lines", "% changed, large build", "small build"]
    update_doc_table("correction-harm", headers, measure_harm(data, (large, small), scorer), PAGE)


if __name__ == "__main__":
    main(*sys.argv[1:])
