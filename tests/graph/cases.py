"""Small random models and lexicons, and slow references that read graphs."""

import io
import math
import random

import numpy as np
import pynini

from lmforge.graph.fst import Arc, write_fst
from lmforge.lexicon.lexicon import Entry, Lexicon
from lmforge.ngram.arpa.reader import read_arpa

TOKENS = ("<blk>", "a", "b", "c", "SIL")

# Synthetic queries, and how a Simplified recogniser writes their characters.
QUERIES = (
    "香港天氣",
    "部printer壞咗",
    "hong kong天氣",
    "嗰間餐廳啲餸好唔好食",
    "謝謝你",
    "邊度有iphone賣",
    "搭𨋢去銀行",
    "香港銀行幾點開門",
    "的士電話",
    "時事新聞",
)
TO_SIMPLIFIED = str.maketrans(
    "氣壞間廳謝邊賣銀幾點開門電話時聞", "气坏间厅谢边卖银几点开门电话时闻"
)


def arpa_text(ngrams):
    """From {words: (log10 probability, log10 back-off)}."""
    orders = range(1, max(map(len, ngrams)) + 1)
    lines = ["\\data\\", *(f"ngram {n}={sum(len(g) == n for g in ngrams)}" for n in orders)]
    for n in orders:
        lines += ["", f"\\{n}-grams:"]
        for gram, (logprob, backoff) in sorted(ngrams.items()):
            if len(gram) == n:
                lines.append(f"{logprob}\t{' '.join(gram)}" + f"\t{backoff}" * (n < orders[-1]))
    return "\n".join([*lines, "", "\\end\\", ""])


def model_of(text):
    return read_arpa(io.BytesIO(text.encode()), "test.arpa")


def unigram_model(logprobs):
    rows = {"<unk>": -5, "<s>": -99, "</s>": -1, **logprobs}
    return model_of(arpa_text({(word,): (logprob, 0) for word, logprob in rows.items()}))


def random_arpa(seed, order, words):
    """Not normalised. Some back-offs are above 1, and some are on n-grams that nothing extends."""
    rng = random.Random(seed)
    grams = {(word,) for word in ("<unk>", "<s>", "</s>", *words)}
    for _ in range(3 * len(words)):
        sentence = ("<s>", *rng.choices([*words, "<unk>"], k=rng.randint(1, 5)), "</s>")
        first = rng.randrange(len(sentence))
        gram = sentence[first : first + order]
        grams |= {gram[i:j] for i in range(len(gram)) for j in range(i + 1, len(gram) + 1)}

    def weights(gram):
        backoff = 0 if gram[-1] == "</s>" else rng.choice([0, 1, 1]) * rng.uniform(-1, 0.2)
        return round(rng.uniform(-3, -0.3), 4), round(backoff, 4)

    return arpa_text({gram: weights(gram) for gram in sorted(grams)})


def random_case(seed):
    """Three tokens make homophones and prefixes common. One word has no spelling, and `3d` sorts
    before <unk>."""
    rng = random.Random(seed)
    words = ["3d", *(f"w{n}" for n in range(rng.randint(3, 9)))]
    entries = [
        Entry(word, tuple(rng.choices("abc", k=rng.randint(1, 4))), rng.uniform(0.1, 1))
        for word in words[:-1]
        for _ in range(rng.randint(1, 3))
    ]
    return model_of(random_arpa(seed, 1 + seed % 4, words)), Lexicon(tuple(entries), ())


def lexicon_of(*rows):
    return Lexicon(tuple(Entry(w, tuple(rest), 1.0) for w, *rest in map(str.split, rows)), ())


def to_pynini(fst):
    file = io.BytesIO()
    write_fst(fst, file)
    return pynini.Fst.read_from_string(file.getvalue())


def chain(labels):
    fst = pynini.Fst()
    fst.set_start(fst.add_state())
    for state, label in enumerate(labels):
        fst.add_arc(state, pynini.Arc(label, label, 0, fst.add_state()))
    return fst.set_final(len(labels))


def best_path(labels, fst):
    """The output labels and cost of the best path that reads these labels, or None."""
    best = pynini.shortestpath(chain(labels) @ fst)
    if not best.num_states():
        return None
    paths = best.paths()
    return [label for label in paths.olabels() if label], float(paths.weight())


def without_disambiguation(fst, num_tokens):
    return fst._replace(ilabels=np.where(fst.ilabels < num_tokens, fst.ilabels, np.int32(0)))


def failure_cost(g, labels, backoff):
    """The cost of a sentence through G, backing off only where there is no other way."""
    state, cost = g.start, 0.0
    for label in [*labels, None]:
        while True:
            arcs = {arc.ilabel: arc for arc in arcs_of(g, state)}
            if label is None and math.isfinite(g.finals[state]):
                return cost + g.finals[state]
            arc = arcs.get(label) or arcs[backoff]
            state, cost = arc.target, cost + arc.cost
            if arc.ilabel == label:
                break
    raise AssertionError("unreachable")


def arcs_of(fst, state):
    span = slice(fst.offsets[state], fst.offsets[state + 1])
    columns = (fst.nextstates, fst.ilabels, fst.olabels, fst.costs)
    return [Arc(state, *row) for row in zip(*(c[span].tolist() for c in columns), strict=True)]
