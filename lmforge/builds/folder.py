"""The build folder: where each part lives, and how to read it. See docs/formats.md."""

import json
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from lmforge.builds.manifest import FORMAT, Manifest
from lmforge.builds.text_processor import TextProcessor, parse_normalizer
from lmforge.core.digests import digest_file, find_changed
from lmforge.core.errors import ArtifactError, UserError
from lmforge.core.locations import format_location, is_uri
from lmforge.decode.rescoring import NgramRescorer
from lmforge.denormalize.denormalizer import Denormalizer
from lmforge.denormalize.forms import WrittenForms
from lmforge.io.published import find_published, publish
from lmforge.lexicon.lexicon import Lexicon, parse_lexicon
from lmforge.lexicon.phrases import Phrase
from lmforge.ngram.arpa.reader import read_arpa
from lmforge.ngram.model import NgramModel
from lmforge.ngram.npz import load_model
from lmforge.tokenize.encoder import TextEncoder

MANIFEST = "manifest.json"
MODEL = "lm.arpa"
LEXICON = "lexicon.txt"
REPORT = "report.json"
PAGE = "report.html"
SHARES = "shares.npz"
TEXT = "text"
NORMALIZER = "text/normalizer.json"
ADDED_RULES = "text/translation.rules"
WORD_COUNTS = "text/frequencies.json"
NAMES = "text/names.json"
WRITTEN_FORMS = "text/written.json"
SCALES = "scales.json"
TUNING = "tuning"  # a folder for whatever else is tuned. Like the scales, it outlives a rebuild
ADDED_LATER = ("graphs", SCALES, TUNING)
EDITABLE = (MODEL, LEXICON)

# An edited lexicon is taken for damaged if it lacks this share of the model's words, or its last.
_MAX_UNLISTED_SHARE = 0.25
_LAST_WORDS = 3
_REBUILT = "it was rebuilt while in use; run the command again"
_REMAKE = "copy or make the build again"


def get_units_folder(units: str) -> str:
    """Return where a build keeps the tokenizer and vocabulary of one kind of unit."""
    return f"text/{units}"


def get_rescorer_file(units: str) -> str:
    """Return where a build keeps the second-pass model of one kind of unit."""
    return f"rescoring/{units}.npz"


class InMemory(NamedTuple):
    """Parts of a new build that its writer still has, exactly as they would be read back."""

    lexicon: Lexicon
    encoders: Mapping[str, TextEncoder]  # by their units


class BuildDir:
    """A build folder, whose parts are checked and loaded when they are first asked for.

    Attributes:
        path: The folder. For a build at a URI, that is a copy in the user's cache.
        manifest: What the build was made from.
        locale: The build's language and script.
        phones: The recipe's phone set.

    Raises:
        UserError: From the constructor, if the folder is not a build or is of a later format. From
            any method, if a part is damaged or the folder has been replaced since it was opened.
    """

    def __init__(self, path: Path | str, in_memory: InMemory | None = None) -> None:
        self._published = find_published(path) if is_uri(path) else None
        self.path = self._published.fetch() if self._published else Path(path)
        self._in_memory = in_memory
        if not (self.path / MANIFEST).is_file():
            raise ArtifactError(
                "this is not a build folder; make one with lmforge build", format_location(path)
            )
        self._identity = self._identify()
        self._digests: dict[str, str] = {}
        with self.reading(MANIFEST) as file:
            fields = json.loads(file.read_bytes())
            if fields["format"] > FORMAT:
                raise ArtifactError("a later lmforge made this build; upgrade to use it", str(path))
            self.manifest = Manifest.model_validate(fields)
            self.locale = self.manifest.locale
            self.phones = self.manifest.phones
            self._digests = self.manifest.sha256

    def _identify(self) -> tuple[int, int]:
        return self.path.stat().st_ino, (self.path / MANIFEST).stat().st_mtime_ns

    def file(self, name: str) -> Path:
        """Return a part's path, unless the folder has been replaced since it was opened."""
        if self._identify() != self._identity:
            raise ArtifactError(_REBUILT, self.path)
        return self.path / name

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Yield the path of a part, which is a file or a folder, for the caller to read.

        Raises:
            UserError: If the part is missing, damaged, or of another build.
        """
        try:
            self._verify(name)
            yield self.file(name)
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            cause = str(error).partition("\n")[0]
            problem = f"this is missing or damaged ({cause}); {_REMAKE}"
            raise ArtifactError(problem, self.path / name) from None
        except UserError:
            self.file(name)  # a rebuild is the likelier cause, so it is reported first
            raise
        self.file(name)

    def save_changes(self) -> None:
        """Send what has been written in the folder back to the build's URI, if it came from one."""
        if not self._published:
            return
        if find_published(self._published.uri) != self._published:
            raise ArtifactError(_REBUILT, self._published.uri)
        self._published = publish(self.path, self._published.uri)

    def is_edited(self, name: str) -> bool:
        """Return True if an EDITABLE part differs from what the build wrote."""
        return name in self._digests and digest_file(self.file(name)) != self._digests[name]

    def _verify(self, part: str) -> None:
        if part in EDITABLE:
            return
        names = [name for name in self._digests if Path(name).is_relative_to(part)]
        changed = find_changed(self.path, self._digests, names)
        if changed:
            problem = f"this is missing, damaged or from another build; {_REMAKE}"
            raise ArtifactError(problem, self.path / changed[0])

    def _load_encoder(self, units: str) -> TextEncoder:
        if self._in_memory:
            return self._in_memory.encoders[units]
        with self.reading(get_units_folder(units)) as folder:
            return TextEncoder.load(folder)

    @cached_property
    def processor(self) -> TextProcessor:
        """The normaliser and tokenizer that made the first pass's training text."""
        with self.reading(NORMALIZER) as file:
            normalizer = parse_normalizer(file.read_text(encoding="utf-8"))
        return TextProcessor(normalizer, self._load_encoder(self.manifest.units))

    @cached_property
    def denormalizer(self) -> Denormalizer:
        """Writes spoken form as the logs do. A build made by 0.1.0 has only the grammar."""
        with self.reading(NORMALIZER) as file:
            normalizer = parse_normalizer(file.read_text(encoding="utf-8"))
        forms = WrittenForms()
        if WRITTEN_FORMS in self._digests:
            with self.reading(WRITTEN_FORMS) as file:
                forms = WrittenForms.parse(file.read_text(encoding="utf-8"))
        return Denormalizer(self.locale, normalizer.additions, forms)

    def model(self) -> NgramModel:
        """Return the first pass's model, from lm.arpa."""
        return self._model

    def lexicon(self) -> Lexicon:
        """Return the pronunciations, from lexicon.txt."""
        return self._in_memory.lexicon if self._in_memory else self._lexicon

    def rescorers(self) -> list[NgramRescorer]:
        """Return the second pass's models, or the first pass's if the recipe kept no others."""
        return self._rescorers

    def report(self) -> dict[str, Any]:
        """Return report.json as plain data. `lmforge.report.schema` describes it."""
        with self.reading(REPORT) as file:
            return dict(json.loads(file.read_bytes()))

    def word_counts(self) -> dict[str, float]:
        """Return each word's relative frequency in each source, summed over the sources."""
        with self.reading(WORD_COUNTS) as file:
            return dict(json.loads(file.read_bytes()))

    def names(self) -> list[Phrase]:
        """Return the recipe's listed names. A build made by version 0.1.0 stored none."""
        if NAMES not in self._digests:
            return []
        with self.reading(NAMES) as file:
            return [Phrase(**fields) for fields in json.loads(file.read_bytes())]

    @cached_property
    def _model(self) -> NgramModel:
        with self.reading(MODEL) as path, path.open("rb") as file:
            return read_arpa(file, str(path))

    @cached_property
    def _lexicon(self) -> Lexicon:
        with self.reading(LEXICON) as path:
            lexicon = parse_lexicon(path.read_text(encoding="utf-8-sig"), str(path))
            if self.is_edited(LEXICON):
                _check_edited_lexicon(lexicon, self.model(), str(path))
            return lexicon

    @cached_property
    def _rescorers(self) -> list[NgramRescorer]:
        rescorers = []
        for name, weight in self.manifest.rescoring.items():
            units = self._load_encoder(name)
            with self.reading(get_rescorer_file(name)) as path, path.open("rb") as file:
                model = load_model(file, str(path))
                if model.vocabulary != units.vocabulary:  # not every manifest lists this part
                    raise ArtifactError(f"this is from another build; {_REMAKE}", str(path))
            rescorers.append(NgramRescorer(name, model, units.tokenizer, weight))
        tokenizer = self.processor.tokenizer
        return rescorers or [NgramRescorer(tokenizer.units, self.model(), tokenizer, 1.0)]


def _check_edited_lexicon(lexicon: Lexicon, model: NgramModel, name: str) -> None:
    """Refuse a lexicon that was cut short or is another model's, and warn of a few lost words."""
    words = sorted(model.vocabulary.ordinary_words)  # the order of the file
    listed = {*lexicon.readings, *lexicon.missing}
    unlisted = [word for word in words if word not in listed]
    if not unlisted:
        return
    problem = f"it lacks {len(unlisted):,} of the model's {len(words):,} words"
    advice = "To leave a word out on purpose, keep it alone on its line"
    is_cut_short = listed.isdisjoint(words[-_LAST_WORDS:])
    if is_cut_short or len(unlisted) > _MAX_UNLISTED_SHARE * len(words):
        cause = "so it was cut short or is from another build"
        raise ArtifactError(f"{problem}, {cause}; {_REMAKE}. {advice}", name)
    examples = " ".join(unlisted[:5])
    warnings.warn(f"{name}: {problem}, such as {examples}. {advice}", stacklevel=2)
