"""SentencePiece models: learning one from counted text, and cutting text by one."""

import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

from lmforge.core.batch import ONE
from lmforge.core.errors import UserError, located
from lmforge.core.han import HAN

WORD_START = "▁"
DEFAULT_PIECES = 8000

_TRAINING_CHARACTERS = 2_000_000  # more text hardly changes the pieces, and takes much longer
_HAN_RUN = re.compile(f"[{HAN}]{{1,200}}")


class _Loaded(NamedTuple):
    processor: Any
    upper_case: bool


@dataclass(frozen=True)
class Pieces:
    """A serialised model. Pieces are slices of the text, whatever the model normalises them to."""

    model: bytes

    @classmethod
    def parse(cls, model: bytes, name: str) -> Self:
        problem = located("not a SentencePiece model; give a file such as bpe.model", name)
        if not model:
            raise problem
        try:
            _load(model)
        except (RuntimeError, OSError):
            raise problem from None
        return cls(model)

    def of_han(self, run: str) -> list[str]:
        """Characters that the model lacks stand alone."""
        return self._cut(run, run)

    def of_latin(self, word: str) -> list[str]:
        first, *rest = self._cut(word, word.upper() if _load(self.model).upper_case else word)
        return [WORD_START + first, *rest]

    def _cut(self, text: str, as_the_model_writes: str) -> list[str]:
        processor = _load(self.model).processor
        lengths = []
        for number in processor.encode(as_the_model_writes):
            if processor.is_unknown(number) or processor.is_byte(number):
                return self._cut_around_unknown(text, as_the_model_writes)
            lengths.append(len(processor.id_to_piece(number).replace(WORD_START, "")))
        if sum(lengths) != len(text):
            return list(text)
        pieces, start = [], 0
        for length in filter(None, lengths):
            pieces.append(text[start : start + length])
            start += length
        return pieces

    def _cut_around_unknown(self, text: str, written: str) -> list[str]:
        processor = _load(self.model).processor
        unknown = [i for i, c in enumerate(written) if processor[c] == processor.unk_id()]
        if not unknown or len(text) != len(written):
            return list(text)
        pieces, start = [], 0
        for end in (*unknown, len(text)):
            pieces += self._cut(text[start:end], written[start:end]) + list(text[end : end + 1])
            start = end + 1
        return pieces


def learn_pieces(records: Iterable[tuple[str, int]], size: int = DEFAULT_PIECES) -> Pieces:
    """Up to `size` pieces of two or more Han characters, from spoken form and fixed-point counts.

    The order of the records does not matter.
    """
    import sentencepiece

    if size < 1:
        raise UserError(f"cannot learn {size} pieces; ask for one or more")
    runs: Counter[str] = Counter()
    for text, count in records:
        for run in _HAN_RUN.findall(text):
            runs[run] += count
    rows, alphabet, room = [], set[str](), _TRAINING_CHARACTERS
    for run in sorted(runs, key=lambda run: (-runs[run], zlib.crc32(run.encode()), run)):
        if (room := room - len(run)) < 0:
            break
        rows.append(f"{run}\t{max(round(runs[run] / ONE), 1)}")
        alphabet.update(run)

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(rows or ["一\t1"]),  # English alone still needs a model
        input_format="tsv",
        model_writer=model,
        vocab_size=size + len(alphabet) + 1 if rows else 2,
        hard_vocab_limit=False,
        character_coverage=1.0,
        max_sentencepiece_length=6,
        normalization_rule_name="identity",
        add_dummy_prefix=False,
        split_by_unicode_script=False,
        bos_id=-1,
        eos_id=-1,
        num_threads=1,  # sums, and so the pieces, would vary with the number of threads
        minloglevel=2,
    )
    return Pieces(model.getvalue())


@lru_cache(maxsize=4)
def _load(model: bytes) -> _Loaded:
    import sentencepiece

    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    pieces = [processor.id_to_piece(number) for number in range(len(processor))]
    words = [piece for piece in pieces if not piece.startswith("<")]
    return _Loaded(processor, sum(map(str.isupper, words)) > sum(map(str.islower, words)))
