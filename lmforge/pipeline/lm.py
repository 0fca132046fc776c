"""A recipe's language model in one kind of unit: tokenise, count, mix and prune."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.core.errors import InputError
from lmforge.core.han import is_han
from lmforge.engine.cache import CachedDataset, StageCache
from lmforge.engine.keys import identify_file, make_stage_key
from lmforge.io.files import open_binary
from lmforge.lexicon.dictionary import load_dictionary
from lmforge.ngram.arpa.reader import read_arpa
from lmforge.ngram.mixing.compatibility import get_unigram_weights
from lmforge.ngram.mixing.phrases import add_phrases
from lmforge.ngram.mixing.remap import make_mixture_source
from lmforge.ngram.model import NgramModel
from lmforge.ngram.pruning.stolcke import check_size
from lmforge.ngram.unseen import share_unseen_probability
from lmforge.pipeline.count import CountConfig, ShardedCounts, count_sources
from lmforge.pipeline.estimate import Mixture, MixtureSpec, mix_sources
from lmforge.pipeline.prepare import Corpus
from lmforge.pipeline.prune import collect_model
from lmforge.pipeline.tokenize import choose_tokenizer, tokenize_sources
from lmforge.pipeline.vocabulary import (
    WordChoice,
    choose_words,
    complete_vocabulary,
    sum_frequencies,
)
from lmforge.recipe import Recipe
from lmforge.templates.estimate import compute_token_frequencies, estimate_grammar_model
from lmforge.tokenize.encoder import TextEncoder
from lmforge.tokenize.units import Tokenizer

# An ARPA source with more of its Chinese unigram probability on longer words is a word model.
_MAX_LONG_WORD_SHARE = 0.2


@dataclass(frozen=True)
class UnitModel:
    """The mixture of a recipe's sources in one kind of unit.

    Each part is made when it is first used, after those that it rests on: `encoder`, `counts`,
    `mixture`, and then `prune`.

    Attributes:
        stages: The engine and its cache.
        recipe: What to build.
        corpus: The recipe's text in spoken form.
        units: "char", "word" or "subword".
        counted_order: The order to count up to, if higher than the recipe's.
    """

    stages: StageCache
    recipe: Recipe
    corpus: Corpus
    units: str
    counted_order: int = 0

    @property
    def sources(self) -> list[str]:
        """The sources' names, in the order of the mixture's components."""
        return [*self.corpus.sources, *self._arpa_models, *self.corpus.grammars]

    @cached_property
    def frequencies(self) -> dict[str, float]:
        """Each chosen word's relative frequency in each source, summed over the sources."""
        summed = Counter(sum_frequencies(self._arpa_models, self._word_choice))
        for grammar in self.corpus.grammars.values():
            summed.update(compute_token_frequencies(grammar, self._tokenizer))
        return dict(summed)

    @cached_property
    def encoder(self) -> TextEncoder:
        """The tokenizer, with the one vocabulary that all the sources share."""
        settings = self.recipe.model
        vocabulary = complete_vocabulary(
            self.frequencies,
            settings.vocabulary if self._is_first_pass else None,
            self.corpus,
            self._tokenizer,
        )
        if self._is_first_pass:
            check_size(settings.size, vocabulary)
        return TextEncoder(self._tokenizer, vocabulary)

    @cached_property
    def counts(self) -> ShardedCounts:
        """The n-gram counts of each source that is text."""
        settings = self.recipe.model
        config = CountConfig(
            vocabulary=self.encoder.vocabulary,
            order=settings.order,
            smoothing=settings.smoothing,
            cutoffs=tuple(settings.cutoffs),
            dev=self.encoder.sentences(self.corpus.dev) if self.corpus.dev else None,
            decompose_oov=self._tokenizer.decompose_oov,
            counted_order=self.counted_order,
            source_cutoffs={
                name: source.cutoffs
                for name, source in self.recipe.sources.items()
                if source.cutoffs is not None
            },
        )
        return count_sources(self.stages, f"{self.units} n-grams", self._tokenized, config)

    @cached_property
    def mixture(self) -> Mixture:
        """The unpruned mixture of all the sources' models, in shards."""
        recipe = self.recipe
        arpa_files = [recipe.sources[name].arpa or "" for name in self._arpa_models]
        vocabulary = self.encoder.vocabulary
        given = [make_mixture_source(model, vocabulary) for model in self._arpa_models.values()]
        given_key: list[object] = [identify_file(path) for path in arpa_files]
        for name, grammar in self.corpus.grammars.items():
            with self.stages.progress(f"Compiling {name} into {self.units} n-grams"):
                given.append(estimate_grammar_model(grammar, self.encoder, recipe.model.order))
            given_key.append(make_stage_key("lmforge.templates.estimate", grammar, self._tokenizer))
        spec = MixtureSpec(
            counted=self.counts,
            given=given,
            given_key=given_key,
            weights=[recipe.fixed_weight(name) for name in self.sources],
            optional=[n for n, name in enumerate(self.sources) if recipe.sources[name].optional],
            bayesian=recipe.model.interpolation == "bayesian",
        )
        tests = {name: self.encoder.sentences(lines) for name, lines in self.corpus.tests.items()}
        return mix_sources(self.stages, f"the {self.units} models", spec, tests)

    @property
    def weights(self) -> dict[str, float]:
        """Each source's weight in the mixture."""
        return dict(zip(self.sources, self.mixture.weights, strict=True))

    @property
    def withheld_ngrams(self) -> dict[str, int]:
        """For each source that is text, how many of its n-grams too few people typed."""
        return dict(zip(self.corpus.sources, self.mixture.withheld, strict=True))

    @property
    def withheld_words(self) -> dict[str, int]:
        """For each private source, how many of its words too few people typed."""
        return self._word_choice.withheld

    @cached_property
    def name_shares(self) -> Float64s:
        """Each listed name's share of all queries: its part, by boost, of its lists' weights."""
        shares = dict.fromkeys((name.spoken for name in self.corpus.names), 0.0)
        for source, name_list in self.corpus.name_lists.items():
            unit = self.weights[source] / sum(name.boost for name in name_list.phrases)
            for name in name_list.phrases:
                shares[name.spoken] += unit * name.boost
        return np.array(list(shares.values()))

    def prune(self, size: int | None) -> NgramModel:
        """Return the mixture as one model on the driver, with at most `size` n-grams.

        The n-grams of listed names are all kept, and the names are added once more with open ends,
        so that they can stand inside a query.

        Args:
            size: The most n-grams, or None to keep them all.

        Raises:
            UserError: If `size` is too small for the vocabulary and the names.
        """
        spoken = [name.spoken for name in self.corpus.names]
        names = self.encoder.sentences(spoken) if spoken else None
        model = collect_model(self.stages, f"the {self.units} model", self.mixture, size, names)
        if names:
            model = add_phrases(model, names, self.name_shares)
        return self.share_among_unseen(model)

    def share_among_unseen(self, model: NgramModel) -> NgramModel:
        """Return the model with the characters that no source has ranked by the dictionary.

        A small log lacks most characters, and common 一 should outrank rare 弌.
        """
        characters = load_dictionary(self.corpus.normalizer.locale).character_counts
        return share_unseen_probability(model, characters, self.frequencies)

    @property
    def _is_first_pass(self) -> bool:
        return self.units == self.recipe.model.units

    @cached_property
    def _arpa_models(self) -> dict[str, NgramModel]:
        """The sources that are models already. They come in the first pass's units only."""
        return {
            name: _read_arpa_source(source.arpa, self.units)
            for name, source in self.recipe.sources.items()
            if source.arpa and self._is_first_pass
        }

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return choose_tokenizer(self.units, self.recipe.model, self.corpus)

    @cached_property
    def _tokenized(self) -> dict[str, CachedDataset]:
        return tokenize_sources(self.stages, self.corpus.sources, self._tokenizer)

    @cached_property
    def _word_choice(self) -> WordChoice:
        max_words = self.recipe.model.vocabulary_size
        return choose_words(self.stages, self.corpus, self._tokenized, self._tokenizer, max_words)


def _read_arpa_source(path: str, units: str) -> NgramModel:
    """Read an ARPA source, and refuse a model of words where characters are wanted."""
    with open_binary(path) as file:
        model = read_arpa(file, path)
    chinese = {word: weight for word, weight in get_unigram_weights(model).items() if is_han(word)}
    on_long_words = sum(weight for word, weight in chinese.items() if len(word) > 1)
    if units == "char" and on_long_words > _MAX_LONG_WORD_SHARE * sum(chinese.values()):
        raise InputError('this is a model of words; set units = "word" under [model]', path)
    return model
