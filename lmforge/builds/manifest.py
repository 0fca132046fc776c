"""The schema of a build's manifest.json."""

from typing import Any

from pydantic import BaseModel

from lmforge.core.locale import Locale, get_locale
from lmforge.decode.scales import Scales
from lmforge.lexicon.phones import PhoneSet, get_phone_set

FORMAT = 1


class Manifest(BaseModel):
    """What a build was made from, and what its parts should be.

    Attributes:
        format: The version of the build's layout.
        recipe: The recipe with every default and path resolved. It stays plain data, so that a
            build opens where the recipe's files and environment variables do not exist.
        rescoring: The weight of each second-pass model, by its units.
        input_bytes: The size of each input file.
        sha256: The digest of each part, by its path within the build.
        versions: The versions of lmforge and its libraries.
        carried_over: The tuning that was kept from the build before: keys of scales.json, and
            paths under tuning/.
        tuned_by_build: The scales that a build tuned, as opposed to those that the user did. It
            is None in builds of version 0.1.0.
    """

    format: int = FORMAT
    recipe: dict[str, Any]
    rescoring: dict[str, float]
    input_bytes: dict[str, int]
    sha256: dict[str, str]
    versions: dict[str, str]
    carried_over: list[str] = []
    tuned_by_build: dict[str, Scales] | None = None

    @property
    def locale(self) -> Locale:
        """The language and script of the build."""
        return get_locale(self.recipe["locale"])

    @property
    def units(self) -> str:
        """The first pass's units: "char", "word" or "subword"."""
        return str(self.recipe["model"]["units"])

    @property
    def phones(self) -> PhoneSet:
        """The phone set of the graphs that were made with the build."""
        settings = self.recipe["lexicon"]
        return get_phone_set(self.locale, settings["phones"], settings["sharing"])
