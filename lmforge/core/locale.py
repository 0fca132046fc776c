"""Locales. Stages pick their tables by these fields, and never ask which locale they have."""

from dataclasses import dataclass, field

from lmforge.core.errors import UserError


@dataclass(frozen=True)
class Locale:
    """A spoken language together with the way that it is written.

    Attributes:
        name: The BCP 47 tag, such as "yue-HK".
        language: "yue", "cmn" or "en".
        script: "traditional", "simplified" or "latin".
        romanization: "jyutping" or "pinyin". It is empty if all words are said in ARPAbet.
        month_first: Whether 3/4/2024 is in March.
    """

    name: str
    language: str
    script: str
    romanization: str
    # Stored graphs are stamped with the repr, so a field that no graph depends on stays out of it.
    month_first: bool = field(default=False, repr=False)

    @property
    def region(self) -> str:
        """The region in the name, such as "HK"."""
        return self.name.rpartition("-")[2]

    @property
    def uses_han(self) -> bool:
        """Whether the language is written in Han characters."""
        return self.script != "latin"

    def require_han(self, feature: str) -> None:
        """Raise a UserError that names a feature of Chinese, unless the locale is Chinese."""
        if not self.uses_han:
            raise UserError(f"{feature} is for Chinese, and does not apply to {self.name}")


YUE_HK = Locale("yue-HK", language="yue", script="traditional", romanization="jyutping")
CMN_CN = Locale("cmn-CN", language="cmn", script="simplified", romanization="pinyin")
EN_US = Locale("en-US", language="en", script="latin", romanization="", month_first=True)
LOCALES = (YUE_HK, CMN_CN, EN_US)
DEFAULT_LOCALE = YUE_HK.name
DEFAULT_ACOUSTIC = "lmforge:yue-HK"  # the name of the acoustic model that ships in the package


def get_locale(name: str) -> Locale:
    """Return the locale of a name, in any case and with `-` or `_`.

    Raises:
        UserError: There is no such locale.
    """
    for locale in LOCALES:
        if locale.name.lower() == name.lower().replace("_", "-"):
            return locale
    known = ", ".join(locale.name for locale in LOCALES[:-1]) + f" or {LOCALES[-1].name}"
    raise UserError(f"there is no locale {name!r}; use {known}")
