"""Detection of personal data: e-mail and home addresses, and numbers that identify a person.

The same patterns serve written and spoken form, since digits that are spelled out, in Chinese or
English, are first turned back into figures. In doubt a record counts as personal: a lost query
costs little, and a leak cannot be undone.
"""

import re
from collections.abc import Sequence

from lmforge.core.han import HAN
from lmforge.core.locale import YUE_HK, Locale
from lmforge.normalize.addresses import MAY_BE_FLAT, has_home_address
from lmforge.normalize.batches import search_lines

# Every pattern here is for lower-case text.

_DOT = r"(?:[.。點点]| ?[(\[]dot[)\]] ?| ?dot )"
_DOMAIN = rf"[a-z0-9-]{{1,63}}(?:{_DOT}[a-z0-9-]{{1,63}}){{0,4}}{_DOT}"
_MAIL_PROVIDER = "(?:gmail|hotmail|yahoo|outlook|icloud|netvigator|foxmail|qq|163|126)(?![a-z0-9])"
_MAY_BE_EMAIL = re.compile("@|#|%40|at(?:[^a-z]|$)|艾特|小老鼠")
_EMAIL = re.compile(
    rf"[\w.+-] ?(?:@|%40|[(（\[{{] ?at ?[)）\]}}]|艾特|小老鼠) ?{_DOMAIN}[a-z]{{2}}"
    rf"|[a-z0-9_](?:@|艾特|小老鼠){_MAIL_PROVIDER}"
    rf"|[a-z0-9_](?: ?# ?|[ +_-]at[ +_-]){_MAIL_PROVIDER} ?(?:{_DOT})?com"
)
_SPELLED_EMAIL = re.compile(
    r"(?<![a-z0-9])(?P<mailbox>[a-z0-9]{1,64})[ +]at[ +](?!www)"
    rf"(?:gmail|hotmail|{_DOMAIN}(?:com|net|org|edu|gov|co|io|hk|cn|tw|mo|uk)(?![a-z]))"
)
# These stand before "at" and a site in ordinary queries: jobs at amazon.com.
_NOT_MAILBOXES = re.compile(
    "jobs?|careers?|work(?:ing)?|shop(?:ping)?|buy|sales?|deals?|prices?|coupons?|discounts?|order"
    "|book(?:s|ing)?|tickets?|games?|news|online|available|look(?:ing)?|watch|search|apply|login|in"
    "|up|account|register|us|it|now|free|more"
)

_DIGIT_CHARACTERS = dict(
    zip("〇零一幺二三四五六七八九壹貳贰叁參肆伍陸陆柒捌玖", "001123456789122334566789", strict=True)
)
_DIGIT_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_FIGURES = {
    **_DIGIT_CHARACTERS,
    **{word: str(value) for value, word in enumerate(_DIGIT_WORDS)},
    "oh": "0",
}
# Only literals, so that `re` can skip to the characters that start one.
_ANY_DIGIT = re.compile("|".join([*"0123456789", *_FIGURES]))
_MARK = rf"[^a-z\d{HAN}$¥€£×=%]"  # what may part the groups of one number
_GAP = f"{_MARK}{{0,3}}"
_DIGIT_RUN = re.compile(rf"(?:{_ANY_DIGIT.pattern})(?:{_GAP}(?:{_ANY_DIGIT.pattern})){{5,}}")
_SPACE_BETWEEN_SINGLE_DIGITS = re.compile(rf"(?<!\d\d)(?<=\d){_MARK}{{1,2}}(?=\d(?!\d))")

# Links, standards, hotlines and lists of years have numbers that only look personal.
_LINK_PATH = re.compile(r"(?<=[a-z]\.)[a-z]{2,6}/[!-*,-~]+")
_PHONE_IN_PATH = re.compile(r"(?:phone|tel|mobile|whatsapp|wa\.me)[a-z_]{0,8}[=/:]")
_STANDARD = re.compile(
    rf"(?<![a-z])(?:i ?s ?o|i ?e ?c|g ?b(?:[/ ]?t)?){_GAP}\d{{4,5}}{_GAP}(?:19|20)\d\d(?!\d)"
)
_TOLL_FREE = re.compile(r"one eight ([a-z]+) \1 .*")  # 1-800, said just like a mainland mobile
_YEARS = re.compile(rf"(?:19|20)\d\d(?:{_MARK}{{1,3}}\d\d?|{_GAP}(?:19|20)\d\d)+")

_LOCAL_MOBILE = re.compile(
    r"(?<![\d$¥€£])(?<!(?<!\d)0[12]\d[-)） ])(?<!(?<!\d)0[3-9]\d\d[-)）])"  # no price, no area code
    rf"(?:([4-9]\d{{3}}){_GAP}(\d{{4}})|[4-9]\d(?:[ +-]\d\d){{3}}"
    r"|(?<!\d[ +-])[4-9]\d\d[ +-](?:\d\d[ +-]\d{3}|\d{3}[ +-]\d\d)(?![ +-]\d))"
    r"(?!\d|元(?!朗)|蚊|[港美日歐欧]元)"
)
_FULL_MOBILE = re.compile(
    rf"""(?<!\d)(?:
        0{{0,2}}85[23]{_GAP}[4-9]\d{{3}}{_GAP}\d{{4}}                            # Hong Kong, Macau
      | (?:(?:00)?86{_GAP}|0)?1[3-9]\d(?!0{{8}}){_GAP}\d{{4}}{_GAP}\d{{4}}       # the mainland
      | (?:(?:00)?86{_GAP})?1[3-9]\d\d[ +-](?:\d{{3}}[ +-]\d{{4}}|\d{{4}}[ +-]\d{{3}})
      | 09\d\d{_GAP}\d{{3}}{_GAP}\d{{3}}                                         # Taiwan
      | (?<![a-z])\+(?!85[23]|86|[48]00|0)\d{{1,3}}(?:[ -]?\d){{9,11}}           # anywhere else
    )(?!\d)""",
    re.VERBOSE,
)
_HONG_KONG_CARD = re.compile(
    rf"(?<![a-z0-9])(?P<letters>[a-z]{{1,2}}){_GAP}(?P<digits>\d{{3}}[ +]?\d{{3}})[ +]?"
    r"(?:[(（\[] ?[\da] ?[)）\]]|-?(?P<check>[\da])(?![a-z\d]))"
)
_OTHER_CARD = re.compile(
    rf"""(?<!\d)(?:
        [1-8]\d{{5}}{_GAP}(?:19|20)\d\d{_GAP}(?:0\d|1[0-2]){_GAP}[0-3]\d{_GAP}\d{{3}}[\dx]
      | [1-6]\d{{5}}[3-9]\d(?:0[1-9]|1[0-2])[0-3]\d{{4}}     # the mainland's, new and old
      | [157]\d{{6}}[ ]?[(（]\d[)）]                         # Macau's
    )(?!\d)""",
    re.VERBOSE,
)
# A look-ahead, so that a number just before the card's does not hide it.
_PAYMENT_CARD = re.compile(
    rf"(?<!\d)(?=((?:[3-6]\d|2[2-7])(?:[ .-]?\d){{11,17}}"
    rf"|[2-6]\d{{3}}(?:(?:{_GAP}\d{{4}}){{3}}|{_GAP}\d{{6}}{_GAP}\d{{5}}))(?!\d))"
)

# Shapes that are personal only in one region: elsewhere, nine or ten digits are most often a code.
_REGIONAL_NUMBERS = {
    "US": {
        "telephone number": re.compile(
            rf"""(?<![\d$])(?:
                1?(?!8(?:00|33|44|55|66|77|88))                    # not toll-free
                [2-9]\d\d{_GAP}\d{{3}}{_GAP}(?!0000)\d{{4}}
              | (?<!8\d\d{_MARK})(?<!8\d\d{_MARK}{{2}})            # or with no area code,
                (?!\d\d0.\d\d00)[2-9]\d\d[.-]\d{{4}}               # and no range
            )(?!\d)""",
            re.VERBOSE,
        ),
        "social security number": re.compile(
            rf"(?<![\d$])\d{{3}}{_GAP}\d\d{_GAP}(?!0000)\d{{4}}(?!\d)"
        ),
    }
}

# Numbers with no shape of their own are told by the word beside them.
_ACCOUNT_CUE = (
    "(?:[護护]照|[證证][件號号]|(?:身[份分]|通行|回[鄉乡]|居住|[簽签]|[駕驾][駛驶])[證证]|[駕驾]照|[執执]照"
    "|[戶户]口|[帳賬帐账][號号戶户]|[轉转][帳賬帐账]|[過过入][數数]|卡[號号]|(?:[銀银]行|信用|[會会][員员])卡"
    "|[會会][員员]|八[達达]通|社保|保[單单]|[學学工][號号]|病[歷历]|密[碼码]|微信"
    "|(?<![a-z])(?:passport|account|acct?|a/c|iban|hkid|id|ssn|social security|licen[cs]e"
    "|member(?:ship)?|policy|card|octopus|password|pin|qq|wechat)(?![a-z]))"
)
_LINKING_WORD = "(?:[號号][碼码]?|[編编][號号]|[係系是為为去到至]|number|num|no|is)"
_SERIAL = r"(?P<serial>\d(?:[ +./-]?\d){5,30})(?!\d|[萬万億亿蚊元])"
_ACCOUNT_NUMBERS = (
    re.compile(rf"{_ACCOUNT_CUE}(?:{_GAP}{_LINKING_WORD}){{0,3}}{_GAP}(?:[a-z] ?){{0,3}}{_SERIAL}"),
    re.compile(rf"(?<!\d)(?=(?:[ -]?\d){{7}}){_SERIAL}{_GAP}{_ACCOUNT_CUE}"),
    # Hong Kong's bank accounts, and American social security numbers.
    re.compile(r"(?<![\d-])(?P<serial>(?:\d{3}-){1,2}\d{6}-\d{3}|\d{3}-\d\d-\d{4})(?![\d-])"),
)

# Few texts pass any of the first tests, and one search of a batch finds those that do.
_MAY_BE_PERSONAL = re.compile(
    "(?i)" + "|".join(test.pattern for test in (_MAY_BE_EMAIL, _DIGIT_RUN, MAY_BE_FLAT))
)


def find_personal_data(text: str, locale: Locale = YUE_HK) -> str | None:
    """Return the kind of personal data that the text holds, or None if it holds none.

    Args:
        text: Cleaned written form, or spoken form.
        locale: Its region may have further kinds of personal number.

    Returns:
        A reason for dropping the record, such as "mobile number". It never quotes the text.
    """
    text = text.lower()
    if _MAY_BE_EMAIL.search(text) and _has_email_address(text):
        return "e-mail address"
    if _DIGIT_RUN.search(text):
        # Figures go first, since a word beside them may be a digit too: 91234567一齊.
        for figures in (text, _DIGIT_RUN.sub(_as_figures, text)):
            kind = _regional_number(figures, locale) or _personal_number(figures)
            if kind:
                return kind
    return "home address" if has_home_address(text) else None


def index_personal_data(texts: Sequence[str], locale: Locale) -> dict[int, str]:
    """Return the kind of personal data in each text that holds any, by the text's index."""
    suspects = search_lines(_MAY_BE_PERSONAL, texts)
    kinds = ((index, find_personal_data(texts[index], locale)) for index in suspects)
    return {index: kind for index, kind in kinds if kind}


def _has_email_address(text: str) -> bool:
    """Return True if the text has an e-mail address, with its signs written or spelled out."""
    if _EMAIL.search(text):
        return True
    mailboxes = (match["mailbox"] for match in _SPELLED_EMAIL.finditer(text))
    return not all(map(_NOT_MAILBOXES.fullmatch, mailboxes))


def _as_figures(run: re.Match[str]) -> str:
    """Return a run of digits in figures, with those that were given one by one joined up."""
    if _TOLL_FREE.fullmatch(run[0]):
        return run[0]
    figures = _ANY_DIGIT.sub(lambda digit: _FIGURES.get(digit[0], digit[0]), run[0])
    return _SPACE_BETWEEN_SINGLE_DIGITS.sub(lambda gap: gap[0] if "(" in gap[0] else "", figures)


def _regional_number(text: str, locale: Locale) -> str | None:
    """Return the kind of the region's own personal numbers that the text has, or None."""
    patterns = _REGIONAL_NUMBERS.get(locale.region, {})
    return next((kind for kind, pattern in patterns.items() if pattern.search(text)), None)


def _personal_number(text: str) -> str | None:
    """Return the kind of personal number that the text has in figures, or None."""
    text = _STANDARD.sub(" ", text)
    if _OTHER_CARD.search(text) or any(map(_is_identity_card, _HONG_KONG_CARD.finditer(text))):
        return "identity card number"
    if any(_is_payment_card(match[1]) for match in _PAYMENT_CARD.finditer(text)):
        return "payment card number"
    outside_links = text if _PHONE_IN_PATH.search(text) else _LINK_PATH.sub(" ", text)
    if _FULL_MOBILE.search(text) or any(map(_is_mobile, _LOCAL_MOBILE.finditer(outside_links))):
        return "mobile number"
    for pattern in _ACCOUNT_NUMBERS:
        if any(_is_serial(match["serial"]) for match in pattern.finditer(outside_links)):
            return "passport or account number"
    return None


def _is_mobile(match: re.Match[str]) -> bool:
    """Return True unless eight digits are a round amount (50000000) or a range (5000-8000)."""
    first, second = match.groups("")
    is_range = first.endswith("00") and second.endswith("00") and first < second
    return not (is_range or match[0].endswith("000000"))


def _is_serial(number: str) -> bool:
    """Return True unless the number is a round amount, a date or a list of years."""
    is_round = number.isdigit() and len(number.rstrip("0")) <= 2
    return not (is_round or _YEARS.fullmatch(number))


def _is_identity_card(match: re.Match[str]) -> bool:
    """Return True if a Hong Kong identity card number has its brackets or a valid check digit."""
    if match["check"] is None:
        return True
    characters = match["letters"] + re.sub(r"\D", "", match["digits"]) + match["check"]
    missing_letter = 36
    values = [missing_letter, *(int(character, 36) for character in characters)][-9:]
    return sum(value * (9 - place) for place, value in enumerate(values)) % 11 == 0


def _is_payment_card(number: str) -> bool:
    """Return True if the number, or its groups before an expiry date, pass Luhn's check."""
    digits = ""
    for group in re.findall(r"\d+", number):
        digits += group
        weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
        checksum = sum(value // 10 + value % 10 for value in weighted)
        if 13 <= len(digits) <= 19 and checksum % 10 == 0:
            return True
    return False
