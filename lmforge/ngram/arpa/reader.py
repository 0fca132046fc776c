"""Reading any toolkit's ARPA file. Layout is forgiven; what would change a score is refused."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from typing import IO

import numpy as np

from lmforge.core.errors import UserError, located, wrong_encoding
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
_MEND = "mend the line, or copy the file again if it was cut short"
_CUT_SHORT = "the file ends before \\end\\, so it was cut short; copy or write it again"


@dataclass(frozen=True)
class ArpaContents:
    """An ARPA file as written: a table for each order, and the counts that its header gives."""

    vocabulary: Vocabulary
    tables: list[NgramTable]
    declared: list[int]
    head: bytes  # the first block, untouched


def read_arpa(file: IO[bytes], name: str) -> NgramModel:
    """Read a model. Contexts and suffixes that the file lacks are added, and change no score."""
    contents = read_arpa_contents(file, name, strict=True)
    model = assemble(contents.vocabulary, contents.tables)
    if repeats := find_repeated_ngrams(contents, model):
        raise located(f"{repeats[0]!r} is listed twice; keep one of its rows", name)
    if np.isnan(model.levels[0].logprobs[EOS]):
        raise located("there is no 1-gram </s>; train with sentence marks", name)
    model.levels[0].logprobs[BOS] = LOG_ZERO
    if np.isnan(model.levels[0].logprobs[UNK]):
        model.levels[0].logprobs[UNK] = _NO_UNKNOWN_WORD
    for level in model.levels:
        np.minimum(level.logprobs, 0, out=level.logprobs)
    return drop_empty_orders(fill_missing_probs(model))


def find_repeated_ngrams(contents: ArpaContents, model: NgramModel) -> list[str]:
    """The n-grams that stand more than once in the listing that the model was assembled from."""
    repeats: list[str] = []
    for table, level in zip(contents.tables, model.levels, strict=True):
        if len(table.ngrams) > np.count_nonzero(~np.isnan(level.logprobs)):
            _, first, times = np.unique(
                locate(model, table.ngrams), return_index=True, return_counts=True
            )
            repeats += map(model.ngram_text, table.ngrams[first[times > 1]])
    return repeats


def read_arpa_contents(file: IO[bytes], name: str, *, strict: bool) -> ArpaContents:
    """Parse the file. Unless `strict`, wrong counts and probabilities above 1 pass."""
    return _Parser(name, strict).parse(file)


@dataclass
class _Parser:
    name: str
    strict: bool
    line: int = 1  # the first that has not been parsed

    def error(self, problem: str, lines_on: int = 0) -> UserError:
        return located(problem, self.name, self.line + lines_on)

    def parse(self, file: IO[bytes]) -> ArpaContents:
        if (head := file.read(BLOCK)).startswith(KENLM_BINARY):
            problem = "this is a KenLM binary, which only `ppl` reads; give the ARPA file"
            raise located(problem, self.name)
        sections = _sections(self.after_preamble(_blocks(head, file, self.name)))
        declared = self.header(next(sections)[1])
        vocabulary, words = Vocabulary.of(()), _parse.make_word_table({})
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
                vocabulary, words = self.vocabulary(b"".join(filter(None, blocks)))
            tables.append(self.table(blocks, order, words))
            if self.strict and (found := len(tables[-1].ngrams)) != declared[order - 1]:
                raise self.error(
                    f"the header promises {declared[order - 1]:,} {order}-grams, but {found:,} "
                    "end here; get the whole file, or correct the header"
                )
        raise self.error(_CUT_SHORT)

    def after_preamble(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        first = next(blocks, b"")
        if not (start := _DATA.search(first)):
            problem = "there is no \\data\\ line, so this is not an ARPA model"
            raise located(f"{problem}; `lmforge train` makes one from text", self.name)
        if _IRSTLM.search(first, 0, start.start()):
            problem = "this is IRSTLM's own format, whose numbers mean other things than ARPA's"
            raise located(f"{problem}; convert it with `compile-lm --text=yes`", self.name)
        self.line += first.count(b"\n", 0, start.end())
        return chain([first[start.end() :]], blocks)

    def header(self, blocks: Iterable[bytes | None]) -> list[int]:
        declared: list[int] = []
        for block in blocks:
            if block is None:
                raise self.error(_CUT_SHORT, -1)
            for line in block.split(b"\n")[:-1]:
                if line.strip() and not line.startswith(b"#"):
                    count = _COUNT.fullmatch(line)
                    if not count or int(count[1]) != len(declared) + 1:
                        raise self.error(f"expected `ngram {len(declared) + 1}=COUNT`; {_MEND}")
                    if len(declared) == MAX_ORDER or int(count[2]) > MAX_ROWS:
                        limits = f"order {MAX_ORDER}, and {MAX_ROWS:,} n-grams of one order"
                        raise self.error(f"the limits are {limits}")
                    declared.append(int(count[2]))
                self.line += 1
        if not declared:
            raise self.error("expected `ngram 1=COUNT`")
        return declared

    def vocabulary(self, unigrams: bytes) -> tuple[Vocabulary, _parse.WordTable]:
        try:
            unigrams.decode()
        except UnicodeDecodeError as error:
            line = self.line + unigrams.count(b"\n", 0, error.start)
            raise wrong_encoding(self.name, "UTF-8", line) from None
        words = {spelling: spelling.decode() for spelling in _SECOND_FIELD.findall(unigrams)}
        if b"<UNK>" in words and b"<unk>" not in words:  # as the CMU toolkit spells it
            words[b"<UNK>"] = SPECIAL_WORDS[0]
        vocabulary = Vocabulary.of(words.values())
        ids = {spelling: vocabulary.ids[word] for spelling, word in words.items()}
        return vocabulary, _parse.make_word_table(ids)

    def table(
        self, blocks: Iterable[bytes | None], order: int, words: _parse.WordTable
    ) -> NgramTable:
        def parse(block: bytes | None) -> tuple[bytes | None, _parse.ParsedRows]:
            return block, _parse.parse_rows(block or b"", order, words)

        parts = []
        for block, parsed in map_in_order(parse, chain([b""], blocks)):
            if block is None:
                raise self.error(_CUT_SHORT, -1)
            if parsed.fault:
                raise self.error(_describe(parsed, order), parsed.lines)
            if self.strict and (above := parsed.table.logprobs > _ROUNDING).any():
                rows = [n for n, line in enumerate(block.split(b"\n")) if line.strip(b" \t\r")]
                problem = "the log-probability is above 0; rows start with log10 of a probability"
                raise self.error(problem, rows[above.argmax()])
            parts.append(parsed.table)
            self.line += parsed.lines
        return concat_tables(parts)


def _describe(parsed: _parse.ParsedRows, order: int) -> str:
    if parsed.fault == _parse.UNKNOWN_WORD:
        problem = f"{parsed.field!r} is not among the 1-grams"
    else:
        problem = f"expected a log-probability, {order} word(s) and perhaps a back-off weight"
        problem += f", but found {parsed.field!r} for a number" if parsed.field else ""
    return f"{problem}; {_MEND}"


def _blocks(first: bytes, file: IO[bytes], name: str) -> Iterator[bytes]:
    """The file as UTF-8, in blocks of whole lines."""
    chunks: Iterable[bytes] = chain([first], iter(partial(file.read, BLOCK), b""))
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        chunks = map(str.encode, codecs.iterdecode(chunks, "utf-16", "replace"))
    if b"\n" not in first:
        chunks = (chunk.replace(b"\r", b"\n") for chunk in chunks)
    rest = b""
    for chunk in chunks:
        if end := chunk.rfind(b"\n") + 1:
            yield (rest + memoryview(chunk)[:end]).removeprefix(codecs.BOM_UTF8)
        rest = chunk[end:] if end else rest + chunk
        if len(rest) > BLOCK:
            raise located(f"a line is over {BLOCK >> 20} MB, so this is not an ARPA model", name)
    if rest:
        yield rest + b"\n"


def _sections(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, Iterable[bytes | None]]]:
    """Each title, such as `\\2-grams:`, with the blocks under it. None marks the file's end."""

    def titled() -> Iterator[tuple[tuple[int, bytes], bytes | None]]:
        section = (0, b"")
        for block in blocks:
            done = at = 0
            while (slash := block.find(b"\\", at)) >= 0:
                start, at = block.rfind(b"\n", 0, slash) + 1, block.index(b"\n", slash) + 1
                if not block[start:slash].strip():
                    yield section, block[done:start]
                    section, done = (section[0] + 1, block[start:at].strip()), at
            yield section, block[done:]
        yield section, None

    for (_, title), group in groupby(titled(), key=lambda piece: piece[0]):
        yield title, (block for _, block in group)
