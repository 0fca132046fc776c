"""Spoken text and any given models to one mixture, in one kind of unit."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from lmforge.core.errors import located
from lmforge.core.han import is_han
from lmforge.core.locale import Locale
from lmforge.core.vocabulary import Vocabulary
from lmforge.engine.cache import StageCache, identify_file
from lmforge.io.files import open_binary
from lmforge.lexicon.lexicon import list_readable_characters
from lmforge.ngram.arpa.reader import read_arpa
from lmforge.ngram.mixing.compatibility import check_alike, get_unigram_weights
from lmforge.ngram.mixing.remap import make_mixture_source
from lmforge.ngram.model import NgramModel
from lmforge.ngram.text.sentences import Sentences
from lmforge.ngram.text.vocabulary import read_vocabulary
from lmforge.pipeline.count import CountConfig, ShardedCounts, count_sources
from lmforge.pipeline.estimate import Mixture, MixtureSpec, mix_sources
from lmforge.pipeline.prepare import Corpus
from lmforge.pipeline.tokenize import make_tokenizer, tokenize_sources
from lmforge.recipe import Recipe
from lmforge.tokenize.encoder import TextEncoder
from lmforge.tokenize.units import Tokenizer


@dataclass(frozen=True)
class UnitCounts:
    """`given` has the recipe's ARPA models, and `frequencies` each word's summed shares."""

    units: TextEncoder
    counted: ShardedCounts
    given: dict[str, NgramModel]
    frequencies: dict[str, float]
    withheld_words: dict[str, int]


@dataclass(frozen=True)
class UnitModel:
    """`sources` names the mixture's weights. `names` are the phrases that pruning must keep."""

    units: TextEncoder
    mixture: Mixture
    sources: list[str]
    names: Sentences | None
    frequencies: dict[str, float]
    withheld_words: dict[str, int]


def _read_models(recipe: Recipe) -> dict[str, NgramModel]:
    """The sources that are ARPA models already."""
    models = {}
    for name, source in recipe.sources.items():
        if source.arpa:
            with open_binary(source.arpa) as file:
                models[name] = read_arpa(file, source.arpa)
            _check_units(models[name], recipe.model.units, source.arpa)
    return models


def _check_units(model: NgramModel, units: str, path: str) -> None:
    weights = {word: weight for word, weight in get_unigram_weights(model).items() if is_han(word)}
    long = sum(weight for word, weight in weights.items() if len(word) > 1)
    if units == "char" and long > 0.2 * sum(weights.values()):
        raise located('this is a model of words; set units = "word" under [model]', path)


def count_units(
    stages: StageCache, recipe: Recipe, corpus: Corpus, name: str, counted_order: int = 0
) -> UnitCounts:
    settings, locale = recipe.model, corpus.normalizer.locale
    given = _read_models(recipe) if name == settings.units else {}
    tokenizer = make_tokenizer(name, settings, locale, corpus.sources)
    tokenized = tokenize_sources(
        stages, corpus.sources, tokenizer, locale, settings.vocabulary_size
    )

    shares = {source: get_unigram_weights(model) for source, model in given.items()}
    shares |= {"the recipe's text": tokenized.shares} if tokenized.shares else {}
    check_alike(shares)
    frequencies: Counter[str] = Counter()
    for words in shares.values():
        frequencies.update(words)

    listed = settings.vocabulary if name == settings.units else None
    chosen = read_vocabulary(listed).words if listed else frequencies
    named = (token for text, _ in corpus.names.boosts for token in tokenizer.tokenize(text))
    units = TextEncoder(tokenizer, _vocabulary([*chosen, *named], tokenizer, locale))
    method = CountConfig(
        units.vocabulary,
        settings.order,
        settings.smoothing,
        tuple(settings.cutoffs),
        units.sentences(corpus.dev) if corpus.dev else None,
        tokenizer.decompose_oov,
        counted_order,
        {
            place: cutoffs
            for place, source in enumerate(corpus.sources)
            if (cutoffs := recipe.sources[source].cutoffs) is not None
        },
    )
    counted = count_sources(stages, f"{name} n-grams", tokenized.texts, method)
    return UnitCounts(units, counted, given, dict(frequencies), tokenized.withheld_words)


def _vocabulary(words: Iterable[str], tokenizer: Tokenizer, locale: Locale) -> Vocabulary:
    """The words, the pieces that spell them, and every character that has a reading."""
    chosen = Vocabulary.of(words).ordinary_words
    pieces = (piece for word in chosen for piece in tokenizer.decompose_oov(word))
    return Vocabulary.of([*chosen, *pieces, *list_readable_characters(locale)])


def mix_units(stages: StageCache, recipe: Recipe, corpus: Corpus, counts: UnitCounts) -> UnitModel:
    units, sources = counts.units, [*corpus.sources, *counts.given]
    spec = MixtureSpec(
        counts.counted,
        [make_mixture_source(model, units.vocabulary) for model in counts.given.values()],
        [identify_file(recipe.sources[name].arpa or "") for name in counts.given],
        [recipe.fixed_weight(name) for name in sources],
        [place for place, name in enumerate(sources) if recipe.sources[name].optional],
        bayesian=recipe.model.interpolation == "bayesian",
    )
    tests = {name: units.sentences(lines) for name, lines in corpus.tests.items()}
    mixture = mix_sources(stages, f"the {units.tokenizer.units} models", spec, tests)
    names = [text for text, _ in corpus.names.boosts]
    kept = units.sentences(names) if names else None
    return UnitModel(units, mixture, sources, kept, counts.frequencies, counts.withheld_words)
