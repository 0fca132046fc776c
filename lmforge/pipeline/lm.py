"""Spoken text and any given models to one mixture, in one kind of unit."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from lmforge.core.errors import located
from lmforge.core.han import is_han
from lmforge.core.locale import Locale
from lmforge.core.vocabulary import Vocabulary
from lmforge.engine.cache import Stages, file_identity
from lmforge.io.files import open_binary
from lmforge.lexicon.lexicon import readable_characters
from lmforge.ngram.arpa.reader import read_arpa
from lmforge.ngram.mixing.compatibility import check_alike, unigram_weights
from lmforge.ngram.mixing.remap import as_source
from lmforge.ngram.model import Model
from lmforge.ngram.text.sentences import Sentences
from lmforge.ngram.text.vocabulary import read_vocabulary
from lmforge.pipeline.count import Counted, Method, count_sources
from lmforge.pipeline.estimate import Ingredients, Mixture, mix_sources
from lmforge.pipeline.prepare import Prepared
from lmforge.pipeline.tokenize import make_tokenizer, tokenise
from lmforge.recipe import Recipe
from lmforge.tokenize.encoder import TextEncoder
from lmforge.tokenize.units import Tokenizer


@dataclass(frozen=True)
class Counts:
    """`given` has the recipe's ARPA models, and `frequencies` each word's summed shares."""

    units: TextEncoder
    counted: Counted
    given: dict[str, Model]
    frequencies: dict[str, float]
    withheld_words: dict[str, int]


@dataclass(frozen=True)
class Modelled:
    """`sources` names the mixture's weights. `names` are the phrases that pruning must keep."""

    units: TextEncoder
    mixture: Mixture
    sources: list[str]
    names: Sentences | None
    frequencies: dict[str, float]
    withheld_words: dict[str, int]


def _read_models(recipe: Recipe) -> dict[str, Model]:
    """The sources that are ARPA models already."""
    models = {}
    for name, source in recipe.sources.items():
        if source.arpa:
            with open_binary(source.arpa) as file:
                models[name] = read_arpa(file, source.arpa)
            _check_units(models[name], recipe.model.units, source.arpa)
    return models


def _check_units(model: Model, units: str, path: str) -> None:
    weights = {word: weight for word, weight in unigram_weights(model).items() if is_han(word)}
    long = sum(weight for word, weight in weights.items() if len(word) > 1)
    if units == "char" and long > 0.2 * sum(weights.values()):
        raise located('this is a model of words; set units = "word" under [model]', path)


def count_units(
    stages: Stages, recipe: Recipe, prepared: Prepared, name: str, counted_order: int = 0
) -> Counts:
    settings, locale = recipe.model, prepared.normalizer.locale
    given = _read_models(recipe) if name == settings.units else {}
    tokenizer = make_tokenizer(name, settings, locale, prepared.sources)
    tokenised = tokenise(stages, prepared.sources, tokenizer, locale, settings.vocabulary_size)

    shares = {source: unigram_weights(model) for source, model in given.items()}
    shares |= {"the recipe's text": tokenised.shares} if tokenised.shares else {}
    check_alike(shares)
    frequencies: Counter[str] = Counter()
    for words in shares.values():
        frequencies.update(words)

    listed = settings.vocabulary if name == settings.units else None
    chosen = read_vocabulary(listed).words if listed else frequencies
    named = (token for text, _ in prepared.names.boosts for token in tokenizer.tokenize(text))
    units = TextEncoder(tokenizer, _vocabulary([*chosen, *named], tokenizer, locale))
    method = Method(
        units.vocabulary,
        settings.order,
        settings.smoothing,
        tuple(settings.cutoffs),
        units.sentences(prepared.dev) if prepared.dev else None,
        tokenizer.spell,
        counted_order,
        {
            place: cutoffs
            for place, source in enumerate(prepared.sources)
            if (cutoffs := recipe.sources[source].cutoffs) is not None
        },
    )
    counted = count_sources(stages, f"{name} n-grams", tokenised.texts, method)
    return Counts(units, counted, given, dict(frequencies), tokenised.withheld_words)


def _vocabulary(words: Iterable[str], tokenizer: Tokenizer, locale: Locale) -> Vocabulary:
    """The words, the pieces that spell them, and every character that has a reading."""
    chosen = Vocabulary.of(words).ordinary_words
    pieces = (piece for word in chosen for piece in tokenizer.spell(word))
    return Vocabulary.of([*chosen, *pieces, *readable_characters(locale)])


def mix_units(stages: Stages, recipe: Recipe, prepared: Prepared, counts: Counts) -> Modelled:
    units, sources = counts.units, [*prepared.sources, *counts.given]
    ingredients = Ingredients(
        counts.counted,
        [as_source(model, units.vocabulary) for model in counts.given.values()],
        [file_identity(recipe.sources[name].arpa or "") for name in counts.given],
        [recipe.fixed_weight(name) for name in sources],
        [place for place, name in enumerate(sources) if recipe.sources[name].optional],
    )
    tests = {name: units.sentences(lines) for name, lines in prepared.tests.items()}
    mixture = mix_sources(stages, f"the {units.tokenizer.units} models", ingredients, tests)
    names = [text for text, _ in prepared.names.boosts]
    kept = units.sentences(names) if names else None
    return Modelled(units, mixture, sources, kept, counts.frequencies, counts.withheld_words)
