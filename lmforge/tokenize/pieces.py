"""SentencePiece models: learning one from counted text, and cutting text by one."""

import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from lmforge.core.batch import COUNT_SCALE
from lmforge.core.errors import InputError, UserError
from lmforge.core.han import HAN
from lmforge.io.files import Location

WORD_START = "▁"
DEFAULT_PIECES = 8000

_MAX_TRAINING_CHARACTERS = 2_000_000  # more hardly changes the pieces, and takes much longer
_HAN_RUN = re.compile(f"[{HAN}]{{1,200}}")


class _LoadedModel(NamedTuple):
    """A SentencePiece processor, and whether its English pieces are in upper case."""

    processor: Any
    upper_case: bool


@dataclass(frozen=True)
class Pieces:
    """A serialised SentencePiece model, which cuts text into pieces.

    The pieces are slices of the given text, whatever the model normalises them to.
    """

    model: bytes

    @classmethod
    def parse(cls, model: bytes, name: str) -> Self:
        """Return the model in a file's bytes, after checking that it loads.

        Args:
            model: The file's content.
            name: The file's name, for errors.

        Raises:
            InputError: If it is not a SentencePiece model.
        """
        problem = InputError("not a SentencePiece model; give a file such as bpe.model", name)
        if not model:
            raise problem
        try:
            _load(model)
        except (RuntimeError, OSError):
            raise problem from None
        return cls(model)

    def of_han(self, run: str) -> list[str]:
        """Return the pieces of a run of Han characters. One that the model lacks stands alone."""
        return self._encode(run, run)

    def of_latin(self, word: str) -> list[str]:
        """Return the pieces of a lower-case word, with `WORD_START` before the first."""
        cased = word.upper() if _load(self.model).upper_case else word
        first, *rest = self._encode(word, cased)
        return [WORD_START + first, *rest]

    def _encode(self, text: str, cased: str) -> list[str]:
        """Return `text` cut where the model cuts `cased`, the same text in the model's case."""
        processor = _load(self.model).processor
        lengths = []
        for piece_id in processor.encode(cased):
            if processor.is_unknown(piece_id) or processor.is_byte(piece_id):
                return self._encode_around_unknown(text, cased)
            lengths.append(len(processor.id_to_piece(piece_id).replace(WORD_START, "")))
        if sum(lengths) != len(text):
            return list(text)
        pieces = []
        start = 0
        for length in filter(None, lengths):
            pieces.append(text[start : start + length])
            start += length
        return pieces

    def _encode_around_unknown(self, text: str, cased: str) -> list[str]:
        """Return the pieces of a text, with each character that the model lacks as its own."""
        processor = _load(self.model).processor
        unknown = [i for i, c in enumerate(cased) if processor[c] == processor.unk_id()]
        if not unknown or len(text) != len(cased):
            return list(text)
        pieces = []
        start = 0
        for end in (*unknown, len(text)):
            pieces += self._encode(text[start:end], cased[start:end]) + list(text[end : end + 1])
            start = end + 1
        return pieces


def learn_pieces(records: Iterable[tuple[str, int]], size: int = DEFAULT_PIECES) -> Pieces:
    """Train a SentencePiece unigram model on the Han runs of counted text.

    Args:
        records: Spoken form with fixed-point counts. Their order does not matter.
        size: The most pieces of two or more characters. Single characters come on top.

    Raises:
        UserError: If `size` is below 1.
    """
    import sentencepiece

    if size < 1:
        raise UserError(f"cannot learn {size} pieces; ask for one or more")
    runs: Counter[str] = Counter()
    for text, count in records:
        for run in _HAN_RUN.findall(text):
            runs[run] += count
    rows = []
    alphabet = set[str]()
    budget = _MAX_TRAINING_CHARACTERS
    for run in sorted(runs, key=lambda run: (-runs[run], zlib.crc32(run.encode()), run)):
        budget -= len(run)
        if budget < 0:
            break
        rows.append(f"{run}\t{max(round(runs[run] / COUNT_SCALE), 1)}")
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
def _load(model: bytes) -> _LoadedModel:
    """Return a serialised model's processor, which is kept for later calls."""
    import sentencepiece

    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    pieces = [processor.id_to_piece(number) for number in range(len(processor))]
    words = [piece for piece in pieces if not piece.startswith("<")]
    return _LoadedModel(processor, sum(map(str.isupper, words)) > sum(map(str.islower, words)))


def read_pieces(path: Location) -> Pieces:
    """Return a recogniser's SentencePiece model."""
    return Pieces.parse(Path(path).read_bytes(), str(path))
