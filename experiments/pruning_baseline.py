"""A build's model against its own unpruned mixture, pruned by plain relative entropy.

python -m experiments.pruning_baseline BUILD TEST    (the recipe must keep unpruned rescoring
models)
"""

import sys

from lmforge.builds.folder import BuildDir
from lmforge.io.files import read_lines
from lmforge.metrics.perplexity import measure_perplexity
from lmforge.ngram.history_probs import estimate_by_chain_rule
from lmforge.ngram.pruning.stolcke import prune_by_entropy


def main(folder: str, test: str) -> None:
    build = BuildDir(folder)
    spoken = build.processor.normalizer.spoken_each(read_lines(test))
    text = build.processor.units.sentences(said for said in spoken if isinstance(said, str))
    units = build.processor.tokenizer.units
    [mixed] = (each.model for each in build.rescorers() if each.name == units)
    plain = prune_by_entropy(mixed, estimate_by_chain_rule(mixed), build.model().size)
    models = {"mixed": mixed, "then plain prune": plain, "the build": build.model()}
    for name, model in models.items():
        perplexity = measure_perplexity(model, text).perplexity
        print(f"{name}: {model.size:,} n-grams, perplexity {perplexity:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
