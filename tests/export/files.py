"""Helpers that write a recogniser's token file, and read an export's files."""

import kaldi_decoder
import numpy as np

from lmforge.core.han import is_han
from tests.graph.cases import QUERIES

CHARACTERS = "".join(sorted(filter(is_han, set("".join(QUERIES)))))


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


def rows(path):
    return [line.split(" ") for line in lines(path)]


def symbols(path):
    return [symbol for symbol, _ in rows(path)]


def token_file(folder, tokens):
    path = folder.with_name("tokens.txt")
    path.write_text("".join(f"{t} {i}\n" for i, t in enumerate(tokens)), encoding="utf-8")
    return path


def decode_clean_frames(graph, tokens, spoken):
    """Return the input and output labels of kaldi-decoder's best path for frames of the tokens."""
    frames = [frame for token in spoken for frame in (*[tokens.index(token)] * 2, 0)]
    log_probs = np.full((len(frames), len(tokens)), -15, np.float32)
    log_probs[range(len(frames)), frames] = 0
    options = kaldi_decoder.FasterDecoderOptions(max_active=3000)
    decoder = kaldi_decoder.FasterDecoder(graph, options)
    decoder.decode(kaldi_decoder.DecodableCtc(log_probs))
    assert decoder.reached_final()
    table = [line.split() for line in decoder.get_best_path()[1].to_str().splitlines()]
    arcs = {int(row[0]): [*map(int, row[1:4])] for row in table if len(row) > 3}
    state = int(table[0][0])
    path = []
    while state in arcs:
        state, ilabel, olabel = arcs[state]
        path.append((ilabel, olabel))
    return path
