"""The recipe: which text makes which model, and how to measure it. See docs/recipes.md."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from lmforge.core.errors import InputError, UserError
from lmforge.core.locale import DEFAULT_ACOUSTIC, DEFAULT_LOCALE, get_locale
from lmforge.core.locations import format_location, is_uri
from lmforge.core.read_options import ReadOptions
from lmforge.io.files import Location, read_lines
from lmforge.io.held_out import choose_held_out_options
from lmforge.ngram.estimation.config import MAX_ORDER, check_method

NAMES_WEIGHT = 0.01
MAX_BYTES = 1_000_000
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
# The other keys of each kind of source that is not text.
_KEYS_BY_KIND = {
    "arpa": ("weight",),
    "names": ("weight", "encoding"),
    "templates": ("weight", "encoding", "slots"),
}


def _resolve_path(path: str, info: ValidationInfo) -> str:
    """Return a path or URI as absolute, with its variables expanded.

    It is relative to the recipe or, if it opens with a variable, to the working folder.
    """
    unset = [name for name in _VARIABLE.findall(path) if not os.environ.get(name)]
    if unset:
        raise ValueError(f"set the environment variable {unset[0]}")
    base = Path() if _VARIABLE.match(path) else (info.context or {}).get("folder", Path())
    path = _VARIABLE.sub(lambda variable: os.environ[variable[1]], path)
    if "\0" in path:
        raise ValueError("a path cannot hold the character NUL")
    if is_uri(base) and not is_uri(path) and not path.startswith(("/", "~")):
        return format_location(os.path.normpath(base / path))
    # Unlike Path.expanduser, this leaves ~nobody to be reported as a missing file.
    home = os.path.expanduser(path)  # noqa: PTH111
    return path if is_uri(path) else os.path.normpath((base / home).absolute())


def _resolve_folder_or_hub_name(name: str, info: ValidationInfo) -> str:
    if name == DEFAULT_ACOUSTIC:
        return name
    path = _resolve_path(name, info)
    return name if _HUB_NAME.fullmatch(name) and not Path(path).parent.exists() else path


def _wrap_in_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


@contextmanager
def _as_value_error() -> Iterator[None]:
    """Turn a UserError into a ValueError, so that pydantic says which key is at fault."""
    try:
        yield
    except UserError as error:
        raise ValueError(error) from None


def _parse_locale(name: str) -> str:
    with _as_value_error():
        return get_locale(name).name


File = Annotated[str, Field(min_length=1), AfterValidator(_resolve_path)]
Files = Annotated[list[File], BeforeValidator(_wrap_in_list)]
Positive = Annotated[int, Field(gt=0, lt=1 << 62)]
DayCount = Annotated[int, Field(gt=0, le=36_500)]
Limit = Annotated[float, Field(ge=0)]
UnitType = Literal["char", "word", "subword"]


class Section(BaseModel):
    """A table of the recipe. It is immutable, and refuses keys that it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: object) -> object:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                [nearest] = difflib.get_close_matches(key, cls.model_fields, n=1, cutoff=0)
                raise ValueError(f"there is no key {key!r}; the nearest is {nearest!r}")
        return table


class TextFiles(Section):
    """Files of text, with the input options of every command."""

    path: Files = []
    column: str | int | None = None
    count_column: str | int | None = None
    encoding: str = "utf-8"
    format: str | None = None
    prose: bool = False
    public: bool | None = None

    @property
    def options(self) -> ReadOptions:
        """The keys that say how to read the files."""
        return ReadOptions(**self.model_dump(include=set(ReadOptions.__annotations__)))


class Source(TextFiles):
    """`[sources.NAME]`: files, a table, a built-in corpus, an ARPA model, names, or templates."""

    table: str | None = None
    sql: str | None = None
    corpus: Literal["ctcpc", "hkcancor", "mandarin-words"] | None = None
    arpa: File | None = None
    names: Files | None = None
    templates: Files | None = None
    slots: dict[str, Annotated[Files, Field(min_length=1)]] = {}

    weight: Annotated[float, Field(gt=0)] | None = None
    optional: bool = False
    cutoffs: list[Positive] | None = None
    translate: bool = False
    readings: Annotated[int, Field(gt=0, le=16)] = 1
    blocklist: File | None = None
    min_count: Positive | None = None
    min_users: Positive | None = None
    user_column: str | int | None = None
    hold_out: Annotated[float, Field(gt=0, lt=0.5)] | Literal["auto"] | None = None

    date_column: str | int | None = None
    date_format: str | None = None
    window_days: DayCount | None = None
    half_life_days: Annotated[float, Field(gt=0)] | None = None
    dev_days: DayCount | None = None
    test_days: DayCount | None = None

    @property
    def query(self) -> str | None:
        """The SQL that gives the source's rows, if it is a table or a query."""
        return f"SELECT * FROM {self.table}" if self.table else self.sql

    @property
    def is_log(self) -> bool:
        """Return True if this is the user's own queries, as opposed to prose or a list."""
        return bool(self.path or self.query) and not self.prose

    @property
    def is_public(self) -> bool:
        """Return True if the support threshold does not apply. By default only logs need it."""
        return not self.is_log if self.public is None else self.public

    @property
    def is_dated(self) -> bool:
        """Return True if some key needs every record's date."""
        return any((self.window_days, self.half_life_days, self.dev_days, self.test_days))

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        known = ("path", "table", "sql", "corpus", *_KEYS_BY_KIND)
        kinds = [kind for kind in known if getattr(self, kind)]
        if len(kinds) != 1:
            raise ValueError("give one of path, table, sql, corpus, arpa, names and templates")
        [kind] = kinds
        if self.slots and not self.templates:
            raise ValueError(f"slots does not apply to {kind}")
        if self.query and self.format:
            raise ValueError(f"format does not apply to {kind}")
        if kind in _KEYS_BY_KIND:
            allowed = {kind, *_KEYS_BY_KIND[kind]}
            if self.public:  # as they are by default
                allowed.add("public")
            extra = self.model_dump(exclude_defaults=True).keys() - allowed
            if extra:
                raise ValueError(f"{min(extra)} does not apply to {kind}")
        with _as_value_error():
            check_method(MAX_ORDER, "tuned", self.cutoffs or ())
        if self.optional and self.weight:
            raise ValueError("an optional source has its weight fitted; give only one of the two")
        if self.min_users and self.user_column is None:
            raise ValueError("min_users needs a user_column")
        if self.corpus and self.is_dated:
            raise ValueError("this corpus has no dates")
        return self


class Normalization(Section):
    """`[text]`: the user's own spoken forms, translation rules and folder of additions."""

    exceptions: File | None = None
    rules: File | None = None
    additions: File | None = None


class FirstPass(Section):
    """`[model]`: the model from which the search graph is made."""

    units: UnitType = "char"
    order: int = 4
    size: Positive = 10_000_000
    smoothing: Literal["tuned", "kneser-ney", "katz"] = "tuned"
    interpolation: Literal["bayesian", "linear"] = "bayesian"
    cutoffs: list[Positive] = []
    vocabulary_size: Positive = 100_000
    vocabulary: File | None = None
    words: File | None = None
    subword_size: Positive = 8000
    subword_model: File | None = None

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        with _as_value_error():
            check_method(self.order, self.smoothing, self.cutoffs)
        return self


class Rescoring(Section):
    """`[rescoring]`: the second pass's models."""

    units: Annotated[list[UnitType], BeforeValidator(_wrap_in_list)] | None = None
    size: Positive | Literal["unpruned"] | None = None


class LexiconSection(Section):
    """`[lexicon]`: the user's own readings, and the phone set of the graphs."""

    entries: File | None = None
    phones: str = "syllable"
    sharing: Literal["partial", "full"] = "partial"


def _expand_path(value: object) -> object:
    return {"path": value} if isinstance(value, str | list) else value


def _name_test_sets(value: object) -> object:
    is_one = not isinstance(value, dict) or "path" in value
    return {"test": value} if is_one else value


def _require_path(text: TextFiles) -> TextFiles:
    if not text.path:
        raise ValueError("give a path")
    return text


HeldOut = Annotated[TextFiles, BeforeValidator(_expand_path), AfterValidator(_require_path)]


def _name_speech_sets(value: object) -> object:
    return value if isinstance(value, dict) else {"speech": value}


class Evaluation(Section):
    """`[evaluate]`: the text and speech to tune and to measure on."""

    dev: HeldOut | None = None
    test: Annotated[dict[str, HeldOut], BeforeValidator(_name_test_sets)] = {}
    exclude_from_training: bool = False
    documents: File | None = None
    decode: Annotated[int, Field(ge=0)] = 1000

    acoustic: (
        Annotated[str, Field(min_length=1), AfterValidator(_resolve_folder_or_hub_name)] | None
    ) = None
    speech_dev: Files = []
    speech: Annotated[dict[str, Files], BeforeValidator(_name_speech_sets)] = {}

    @model_validator(mode="before")
    @classmethod
    def _default_acoustic(cls, table: object) -> object:
        if isinstance(table, dict) and (table.get("speech") or table.get("speech_dev")):
            return {"acoustic": DEFAULT_ACOUSTIC, **table}
        return table

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if bool(self.acoustic) != bool(self.speech or self.speech_dev):
            raise ValueError("give acoustic together with speech or speech_dev")
        if not all(self.speech.values()):
            raise ValueError("give each speech set a manifest")
        return self


class Reporting(Section):
    """`[report]`: what the report may quote."""

    min_count: Positive = 10


class Limits(Section):
    """`[compare]`: how much worse than the last a build may be, in points or in percent.

    `must_recognize` is a list of queries, of which a new build may get none wrong.
    """

    error_rate: Limit = 0.5
    webscore: Limit = 1.0
    perplexity: Limit = 5.0
    oov_rate: Limit = 0.5
    lost_words: Limit = 0.5
    drop_rate: Limit = 5.0
    lost_records: Limit = 50.0
    size: Limit = 25.0
    must_recognize: File | None = None


class Recipe(Section):
    """A checked recipe, with its paths resolved. docs/recipes.md describes every key."""

    locale: Annotated[str, AfterValidator(_parse_locale)] = DEFAULT_LOCALE
    sources: Annotated[dict[str, Source], Field(min_length=1)]
    text: Normalization = Normalization()
    model: FirstPass = FirstPass()
    rescoring: Rescoring = Rescoring()
    lexicon: LexiconSection = LexiconSection()
    evaluate: Evaluation = Evaluation()
    report: Reporting = Reporting()
    compare: Limits = Limits()

    @property
    def rescoring_units(self) -> list[UnitType]:
        """The second pass's units.

        By default they are characters and words, but an ARPA source comes in one kind only, and
        without Han text the two are the same.
        """
        if self.rescoring.units is not None:
            return list(dict.fromkeys(self.rescoring.units))
        has_arpa = any(source.arpa for source in self.sources.values())
        if self.model.units == "subword" or has_arpa or not get_locale(self.locale).uses_han:
            return [self.model.units]
        return ["char", "word"]

    @property
    def all_units(self) -> list[UnitType]:
        """The units of both passes, each once."""
        return list(dict.fromkeys([self.model.units, *self.rescoring_units]))

    @property
    def rescoring_size(self) -> int | None:
        """The most n-grams in each rescoring model, or None for no limit."""
        size = self.rescoring.size
        return None if size == "unpruned" else size or 5 * self.model.size

    @property
    def holds_out_test(self) -> bool:
        """Return True if some test text may be taken from a source."""
        shares = {source.hold_out for source in self.sources.values()} - {None}
        if self.evaluate.test:
            shares.discard("auto")
        return bool(shares) or any(source.test_days for source in self.sources.values())

    def fixed_weight(self, name: str) -> float | None:
        """Return a source's weight in the mixture, or None if it is to be fitted.

        That of names is never fitted: dev text is older than they are, and would give them none.
        """
        source = self.sources[name]
        return source.weight or (NAMES_WEIGHT if source.names else None)

    @property
    def inputs(self) -> list[str]:
        """Every file, folder and glob that the recipe names."""
        held_out = [self.evaluate.dev, *self.evaluate.test.values()]
        texts = [*self.sources.values(), *filter(None, held_out)]
        others = [
            *(file for s in self.sources.values() for file in (s.arpa, s.blocklist)),
            *(file for source in self.sources.values() for file in source.names or ()),
            *(file for source in self.sources.values() for file in source.templates or ()),
            *(file for s in self.sources.values() for files in s.slots.values() for file in files),
            *(self.text.exceptions, self.text.rules, self.lexicon.entries, self.evaluate.documents),
            *(self.model.vocabulary, self.model.words, self.model.subword_model),
            *(file for files in self.evaluate.speech.values() for file in files),
            *self.evaluate.speech_dev,
            self.text.additions,
            self.compare.must_recognize,
        ]
        return [*(path for text in texts for path in text.path), *filter(None, others)]

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        with _as_value_error():
            for name, source in self.sources.items():
                for key in ("translate", "corpus"):
                    if getattr(source, key):
                        get_locale(self.locale).require_han(f"sources.{name}.{key}")
        other_units = set(self.rescoring_units) - {self.model.units}
        if other_units and all(source.arpa for source in self.sources.values()):
            raise ValueError("rescoring in other units needs a source of text")
        weights = list(map(self.fixed_weight, self.sources))
        if None in weights and sum(filter(None, weights)) >= 1:
            raise ValueError("the given weights leave nothing for the sources that have none")
        return self


def make_held_out_table(path: Location, options: ReadOptions) -> dict[str, object]:
    """Return the recipe's table for a dev or test file that is given beside a bare log."""
    return {"path": format_location(path), **choose_held_out_options(path, options).given}


def read_recipe(path: Path, locale: str | None = None) -> Recipe:
    """Read and check a recipe.

    Args:
        path: A TOML file, which may be at a URI.
        locale: Overrides the file's.

    Raises:
        InputError: If the file is too large, is not TOML, or has a key that is not valid.
    """
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        problem = f"the recipe is over the limit of {MAX_BYTES:,} bytes; use globs for many files"
        raise InputError(problem, path)
    name = format_location(path)
    try:
        table = tomllib.loads("\n".join(read_lines(name)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not valid TOML: {error}", name) from None
    return parse_recipe(table | ({"locale": locale} if locale else {}), name, path.parent)


def parse_recipe(table: dict[str, Any], name: str, folder: Path = Path()) -> Recipe:
    """Check a recipe's tables.

    Args:
        table: The recipe as TOML parses it.
        name: Where it came from, for errors.
        folder: What its paths are relative to.

    Raises:
        InputError: Naming the first key that is not valid.
    """
    try:
        return Recipe.model_validate(table, context={"folder": folder})
    except ValidationError as error:
        first = error.errors()[0]
        # The path to the key, without the names that pydantic gives to the members of a union.
        keys = [
            key
            for key in first["loc"]
            if not re.match(r"(constrained-)?(str|int|float)$", str(key))
        ]
        problem = first["msg"].removeprefix("Value error, ").replace("Input should", "this should")
        problem = "this is missing" if first["type"] == "missing" else problem
        place = ".".join(map(str, keys))
        raise InputError(f"{place}: {problem}" if place else problem, name) from None
