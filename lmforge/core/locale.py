"""Locales. Stages pick their tables by these fields, and never ask which locale they have."""

from dataclasses import dataclass

from lmforge.core.errors import UserError


@dataclass(frozen=True)
class Locale:
    """A spoken language together with the way that it is written.

    Attributes:
        name: The BCP 47 tag, such as "yue-HK".
        language: "yue" or "cmn".
        script: "traditional" or "simplified".
        romanization: "jyutping" or "pinyin".
    """

    name: str
    language: str
    script: str
    romanization: str


YUE_HK = Locale("yue-HK", language="yue", script="traditional", romanization="jyutping")
CMN_CN = Locale("cmn-CN", language="cmn", script="simplified", romanization="pinyin")
LOCALES = (YUE_HK, CMN_CN)
DEFAULT_LOCALE = YUE_HK.name


def get_locale(name: str) -> Locale:
    """Return the locale of a name, in any case and with `-` or `_`.

    Raises:
        UserError: There is no such locale.
    """
    for locale in LOCALES:
        if locale.name.lower() == name.lower().replace("_", "-"):
            return locale
    known = " or ".join(locale.name for locale in LOCALES)
    raise UserError(f"there is no locale {name!r}; use {known}")
