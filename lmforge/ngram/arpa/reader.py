"""Read any toolkit's ARPA file. Layout is forgiven, and what would change a score is refused.

Input: ARPA text, with each section's rows in any order.
Output: a model, or the file's tables as they stand.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from operator import itemgetter
from typing import IO

import numpy as np

from lmforge.core.errors import InputError, wrong_encoding
from lmforge.core.threads import map_in_order
from lmforge.core.vocabulary import BOS, EOS, SPECIAL_WORDS, UNK, Vocabulary
from lmforge.ngram.arpa import _parse
from lmforge.ngram.assemble import (
    NgramTable,
    assemble,
    concat_tables,
    drop_empty_orders,
    fill_missing_probs,
)
from lmforge.ngram.lookup import locate
from lmforge.ngram.model import LOG_ZERO, NgramModel

MAX_ORDER = 64
MAX_ROWS = 2**31 - 1  # of one order
BLOCK = 1 << 21  # bytes; also the limit on a line, and on the text before \data\

KENLM_BINARY = b"mmap lm "  # how its files start

_NO_UNKNOWN_WORD = -100  # what KenLM gives unknown words if there is no <unk>
_ROUNDING = 1e-4  # IRSTLM writes log-probabilities a little above 0
_DATA = re.compile(rb"^[ \t]*\\data\\[ \t\r]*\n", re.MULTILINE)
_IRSTLM = re.compile(rb"\A\s*[iq]ARPA\b")  # interpolated, or quantized
_COUNT = re.compile(rb"\s*ngram\s+(\d{1,18})\s*=\s*(\d{1,18})\s*")
_SECOND_FIELD = re.compile(rb"^[ \t\r]*[^ \t\r\n]+[ \t\r]+([^ \t\r\n]+)", re.MULTILINE)
_REMEDY = "mend the line, or copy the file again if it was cut short"
_CUT_SHORT = "the file ends before \\end\\, so it was cut short; copy or write it again"


@dataclass(frozen=True)
class ArpaContents:
    """An ARPA file as it was written.

    Attributes:
        vocabulary: The words of its unigrams.
        tables: The rows of each order.
        declared: The number of rows that its header gives for each order.
        head: Its first block of bytes, for checks of layout.
    """

    vocabulary: Vocabulary
    tables: list[NgramTable]
    declared: list[int]
    head: bytes


def read_arpa(file: IO[bytes], name: str) -> NgramModel:
    """Return the model in an ARPA file. Missing histories and suffixes are added.

    Adding them changes no score. `name` stands for the file in errors.

    Raises:
        InputError: The file is not an ARPA model, is cut short, or has a bad or repeated row.
    """
    contents = read_arpa_contents(file, name, strict=True)
    model = assemble(contents.vocabulary, contents.tables)
    repeats = find_repeated_ngrams(contents, model)
    if repeats:
        raise InputError(f"{repeats[0]!r} is listed twice; keep one of its rows", name)
    if np.isnan(model.levels[0].logprobs[EOS]):
        raise InputError("there is no 1-gram </s>; train with sentence marks", name)
    model.levels[0].logprobs[BOS] = LOG_ZERO
    if np.isnan(model.levels[0].logprobs[UNK]):
        model.levels[0].logprobs[UNK] = _NO_UNKNOWN_WORD
    for level in model.levels:
        np.minimum(level.logprobs, 0, out=level.logprobs)
    return drop_empty_orders(fill_missing_probs(model))


def find_repeated_ngrams(contents: ArpaContents, model: NgramModel) -> list[str]:
    """Return the n-grams that the file lists more than once, given the model assembled from it."""
    repeats: list[str] = []
    for table, level in zip(contents.tables, model.levels, strict=True):
        if len(table.ngrams) > np.count_nonzero(~np.isnan(level.logprobs)):
            _, first, times = np.unique(
                locate(model, table.ngrams), return_index=True, return_counts=True
            )
            repeats += map(model.ngram_text, table.ngrams[first[times > 1]])
    return repeats


def read_arpa_contents(file: IO[bytes], name: str, *, strict: bool) -> ArpaContents:
    """Return an ARPA file's tables. Unless `strict`, wrong counts and probabilities above 1 pass.

    Raises:
        InputError: The file cannot be parsed.
    """
    return _Parser(name, strict).parse(file)


@dataclass
class _Parser:
    """One pass over an ARPA file, which keeps count of its lines for errors."""

    name: str
    strict: bool
    line: int = 1  # the first that has not been parsed

    def error(self, problem: str, lines_on: int = 0) -> InputError:
        return InputError(problem, self.name, self.line + lines_on)

    def parse(self, file: IO[bytes]) -> ArpaContents:
        head = file.read(BLOCK)
        if head.startswith(KENLM_BINARY):
            problem = "this is a KenLM binary, which only `ppl` reads; give the ARPA file"
            raise InputError(problem, self.name)
        sections = _split_sections(self.skip_preamble(_read_blocks(head, file, self.name)))
        _, header = next(sections)
        declared = self.parse_header(header)
        vocabulary = Vocabulary.of(())
        words = _parse.make_word_table({})
        tables: list[NgramTable] = []
        for title, blocks in sections:
            order = len(tables) + 1
            if title == b"\\end\\" and tables and not any(declared[len(tables) :]):
                return ArpaContents(vocabulary, tables, declared, head)
            wanted = f"\\{order}-grams:" if order <= len(declared) else "\\end\\"
            if title != wanted.encode():
                cut_short = wanted.encode().startswith(title)
                raise self.error(_CUT_SHORT if cut_short else f"the header calls for {wanted} here")
            self.line += 1
            if order == 1:
                blocks = list(blocks)
                vocabulary, words = self.parse_vocabulary(b"".join(filter(None, blocks)))
            tables.append(self.parse_table(blocks, order, words))
            found = len(tables[-1].ngrams)
            if self.strict and found != declared[order - 1]:
                raise self.error(
                    f"the header promises {declared[order - 1]:,} {order}-grams, but {found:,} "
                    "end here; get the whole file, or correct the header"
                )
        raise self.error(_CUT_SHORT)

    def skip_preamble(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Return the blocks from the line after the data mark on."""
        first = next(blocks, b"")
        start = _DATA.search(first)
        if not start:
            problem = "there is no \\data\\ line, so this is not an ARPA model"
            raise InputError(f"{problem}; `lmforge train` makes one from text", self.name)
        if _IRSTLM.search(first, 0, start.start()):
            problem = "this is IRSTLM's own format, whose numbers mean other things than ARPA's"
            raise InputError(f"{problem}; convert it with `compile-lm --text=yes`", self.name)
        self.line += first.count(b"\n", 0, start.end())
        return chain([first[start.end() :]], blocks)

    def parse_header(self, blocks: Iterable[bytes | None]) -> list[int]:
        declared: list[int] = []
        for block in blocks:
            if block is None:
                raise self.error(_CUT_SHORT, -1)
            for line in block.split(b"\n")[:-1]:
                if line.strip() and not line.startswith(b"#"):
                    count = _COUNT.fullmatch(line)
                    if not count or int(count[1]) != len(declared) + 1:
                        raise self.error(f"expected `ngram {len(declared) + 1}=COUNT`; {_REMEDY}")
                    if len(declared) == MAX_ORDER or int(count[2]) > MAX_ROWS:
                        limits = f"order {MAX_ORDER}, and {MAX_ROWS:,} n-grams of one order"
                        raise self.error(f"the limits are {limits}")
                    declared.append(int(count[2]))
                self.line += 1
        if not declared:
            raise self.error("expected `ngram 1=COUNT`")
        return declared

    def parse_vocabulary(self, unigrams: bytes) -> tuple[Vocabulary, _parse.WordTable]:
        try:
            unigrams.decode()
        except UnicodeDecodeError as error:
            line = self.line + unigrams.count(b"\n", 0, error.start)
            raise wrong_encoding(self.name, "UTF-8", line) from None
        words = {encoded: encoded.decode() for encoded in _SECOND_FIELD.findall(unigrams)}
        if b"<UNK>" in words and b"<unk>" not in words:  # as the CMU toolkit spells it
            words[b"<UNK>"] = SPECIAL_WORDS[0]
        vocabulary = Vocabulary.of(words.values())
        ids = {encoded: vocabulary.ids[word] for encoded, word in words.items()}
        return vocabulary, _parse.make_word_table(ids)

    def parse_table(
        self, blocks: Iterable[bytes | None], order: int, words: _parse.WordTable
    ) -> NgramTable:
        def parse(block: bytes | None) -> tuple[bytes | None, _parse.ParsedRows]:
            return block, _parse.parse_rows(block or b"", order, words)

        parts = []
        for block, parsed in map_in_order(parse, chain([b""], blocks)):
            if block is None:
                raise self.error(_CUT_SHORT, -1)
            if parsed.fault:
                raise self.error(_describe_fault(parsed, order), parsed.lines)
            above_one = parsed.table.logprobs > _ROUNDING
            if self.strict and above_one.any():
                rows = [n for n, line in enumerate(block.split(b"\n")) if line.strip(b" \t\r")]
                problem = "the log-probability is above 0; rows start with log10 of a probability"
                raise self.error(problem, rows[above_one.argmax()])
            parts.append(parsed.table)
            self.line += parsed.lines
        return concat_tables(parts)


def _describe_fault(parsed: _parse.ParsedRows, order: int) -> str:
    if parsed.fault == _parse.UNKNOWN_WORD:
        problem = f"{parsed.field!r} is not among the 1-grams"
    else:
        problem = f"expected a log-probability, {order} word(s) and perhaps a back-off weight"
        problem += f", but found {parsed.field!r} for a number" if parsed.field else ""
    return f"{problem}; {_REMEDY}"


def _read_blocks(first: bytes, file: IO[bytes], name: str) -> Iterator[bytes]:
    """Yield the file as UTF-8, in blocks of whole lines. `first` has been read from it already."""
    chunks: Iterable[bytes] = chain([first], iter(partial(file.read, BLOCK), b""))
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        chunks = map(str.encode, codecs.iterdecode(chunks, "utf-16", "replace"))
    if b"\n" not in first:
        chunks = (chunk.replace(b"\r", b"\n") for chunk in chunks)
    rest = b""
    for chunk in chunks:
        end = chunk.rfind(b"\n") + 1
        if end:
            yield (rest + memoryview(chunk)[:end]).removeprefix(codecs.BOM_UTF8)
        rest = chunk[end:] if end else rest + chunk
        if len(rest) > BLOCK:
            raise InputError(f"a line is over {BLOCK >> 20} MB, so this is not an ARPA model", name)
    if rest:
        yield rest + b"\n"


def _split_sections(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, Iterable[bytes | None]]]:
    """Yield each title, such as `\\2-grams:`, with its blocks. None marks the file's end."""

    def label_blocks() -> Iterator[tuple[tuple[int, bytes], bytes | None]]:
        number = 0  # tells apart two sections in a row that have the same title
        title = b""
        for block in blocks:
            done = at = 0
            while (slash := block.find(b"\\", at)) >= 0:
                start = block.rfind(b"\n", 0, slash) + 1
                at = block.index(b"\n", slash) + 1
                if not block[start:slash].strip():
                    yield (number, title), block[done:start]
                    number += 1
                    title = block[start:at].strip()
                    done = at
            yield (number, title), block[done:]
        yield (number, title), None

    for (_, title), group in groupby(label_blocks(), key=itemgetter(0)):
        yield title, (block for _, block in group)
