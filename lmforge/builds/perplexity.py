"""Score text with a build's models. The report, `compare` and `ppl` all start from here.

A test set has two perplexities. The usual one is per token of the model, and skips unknown tokens.
The comparable one is per Han character or Latin word, and skips whole sentences that have an
unknown token, so it compares models whose units or vocabularies differ.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lmforge.builds.folder import BuildDir
from lmforge.core.arrays import Float64s, Int64s
from lmforge.core.batch import Batch
from lmforge.core.han import split_mixed_tokens
from lmforge.metrics.perplexity import ScoredText, score_text
from lmforge.ngram.mixing.sentence_level import combine
from lmforge.ngram.text.encode import encode
from lmforge.ngram.text.sentences import Sentences


@dataclass(frozen=True)
class BuildScores:
    """One text under a build's models.

    Attributes:
        text: The text in Han characters and Latin words, the units of comparable perplexity.
        first_pass: Each token's score under lm.arpa.
        rescorers: Each token's score under each second-pass model, by the model's units.
        second_pass: Each sentence's log10 probability under each of those models. If there are
            several, their mixture comes last, under a name such as "char + word".
    """

    text: Sentences
    first_pass: ScoredText
    rescorers: dict[str, ScoredText]
    second_pass: dict[str, Float64s]


def score_with_build(
    build: BuildDir, spoken: Sequence[str], counts: Int64s | None = None, *, rescore: bool = True
) -> BuildScores:
    """Tokenise sentences as each of a build's models needs, and score them.

    Args:
        build: The build.
        spoken: The sentences, in spoken form.
        counts: Each sentence's count, in units of 1 / COUNT_SCALE. By default each occurs once.
        rescore: Whether to score with the second pass's models too.
    """

    def tokenize(tokenizer: Callable[[str], list[str]]) -> Sentences:
        return encode([Batch.of([" ".join(tokenizer(text)) for text in spoken], counts)])

    first_pass = score_text(build.model(), tokenize(build.processor.units.tokens))
    rescorers = build.rescorers() if rescore and build.manifest.rescoring else []
    scored = {each.name: score_text(each.model, tokenize(each.tokens)) for each in rescorers}
    second_pass = {name: each.totals for name, each in scored.items()}
    if len(rescorers) > 1:
        weights = [each.weight for each in rescorers]
        second_pass[" + ".join(scored)] = combine(list(second_pass.values()), weights)
    return BuildScores(tokenize(split_mixed_tokens), first_pass, scored, second_pass)
