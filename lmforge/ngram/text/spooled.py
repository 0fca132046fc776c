"""A text that is too large for memory, as sentences on disk.

Input: batches of records.
Output: the distinct sentences, in parts that each fit in memory.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from lmforge.core.batch import COUNT_SCALE, Batch
from lmforge.core.progress import track
from lmforge.core.vocabulary import Vocabulary
from lmforge.io.spool import Spool
from lmforge.ngram.text.deduplicate import deduplicate, split_by_hash
from lmforge.ngram.text.encode import encode, group_batches
from lmforge.ngram.text.sentences import Sentences
from lmforge.ngram.text.vocabulary import compute_word_counts

_AS_READ = "sentences as read"
_BY_HASH = "sentences by hash"
_NO_WORDS = Vocabulary(())  # stands in for the vocabulary on disk, where each part would repeat it


class SpooledText:
    """A text on disk, in chunks that each have a vocabulary of their own.

    Attributes:
        vocabulary: All the text's words.
        sentences: The number of sentences, weighted by their counts.
        tokens: The number of words in them, weighted likewise.
        positions: The number of word ids, with <s> and </s>.
    """

    def __init__(self, spool: Spool, batches: Iterable[Batch], chunk_bytes: int) -> None:
        self._spool = spool
        self.sentences = 0.0
        self.tokens = 0.0
        self.positions = 0
        words: set[str] = set()
        for chunk in map(encode, track(group_batches(batches, chunk_bytes))):
            self.sentences += float(chunk.counts.sum(dtype=float)) / COUNT_SCALE
            self.tokens += chunk.tokens
            self.positions += len(chunk.ids)
            words.update(chunk.vocabulary.words)
            spool.add(_AS_READ, replace(chunk, vocabulary=Vocabulary(chunk.vocabulary.words)))
        self.vocabulary = Vocabulary.of(words)

    def count_words(self) -> dict[str, int]:
        """Return the fixed-point count of each word."""
        counts: Counter[str] = Counter()
        for chunk in self._spool.read(_AS_READ):
            counts.update(compute_word_counts(chunk))
        return counts

    def split(self, parts: int) -> None:
        """Divide the sentences into parts for `load_part`, with equal ones in the same part."""
        for chunk in track(self._spool.take(_AS_READ)):
            # Merged already, or one sentence that is most of a log would overfill its part.
            distinct = deduplicate(chunk).reindex(self.vocabulary)
            for index, part in enumerate(split_by_hash(distinct, parts)):
                self._spool.add((_BY_HASH, index), replace(part, vocabulary=_NO_WORDS))

    def load_part(self, index: int, is_last_use: bool = False) -> Sentences:
        """Return the distinct sentences of one part."""
        read = self._spool.take if is_last_use else self._spool.read
        pieces: Iterator[Sentences] = read((_BY_HASH, index))
        return deduplicate(Sentences.concat(list(pieces), self.vocabulary))
