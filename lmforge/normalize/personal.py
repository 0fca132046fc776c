"""Personal data: e-mail addresses, and mobile, identity card and payment card numbers.

In doubt a record counts as personal: a lost query costs little, and a leak cannot be undone.
"""

import re

_EMAIL = re.compile(
    r"[\w.+-] ?(?:@|%40|[(\[]at[)\]]) ?[a-z0-9-]{1,63}(?:[.。][a-z0-9-]{1,63}){0,4}[.。][a-z]{2}"
    r"|[a-z0-9_]@(?:gmail|hotmail|yahoo|outlook|icloud|netvigator|qq|163|126)(?![a-z0-9])",
    re.IGNORECASE,
)
_ANY_SIGN = re.compile(r"[\d@〇零一幺二三四五六七八九(\[]")
_MANY_DIGITS = re.compile(r"\d(?:[ .()（）-]{0,3}\d){5}")
_HAN_DIGITS = re.compile("[〇零一幺二三四五六七八九]{8,}")
_AS_DIGITS = str.maketrans("〇零一幺二三四五六七八九", "001123456789")

# A link's path is full of serial numbers that only look like local mobile numbers.
_PATH = re.compile(r"(?<=[a-z]\.)[a-z]{2,6}/[!-*,-~]+", re.IGNORECASE)
_PHONE_IN_PATH = re.compile(r"(?:phone|tel|mobile|whatsapp|wa\.me)[a-z_]{0,8}[=/:]", re.IGNORECASE)

_GAP = r"(?:[ .]|[ ]?-[ ]?)?"
_LOCAL_MOBILE = re.compile(
    r"(?<![\d$¥€£])(?<!(?<!\d)0[12]\d[-)） ])(?<!(?<!\d)0[3-9]\d\d[-)）])"  # no price, no area code
    rf"(?:([4-9]\d{{3}}){_GAP}(\d{{4}})|[4-9]\d(?:[ -]\d\d){{3}})"
    r"(?!\d|元(?!朗)|蚊|[港美日歐欧]元)"
)
_FULL_MOBILE = re.compile(
    rf"""(?<!\d)(?:
        0{{0,2}}85[23][)）]?{_GAP}[4-9]\d{{3}}{_GAP}\d{{4}}                       # Hong Kong, Macau
      | (?:(?:00)?86{_GAP}|0)?1[3-9]\d(?!0{{8}}){_GAP}\d{{4}}{_GAP}\d{{4}}       # the mainland
      | (?:(?:00)?86{_GAP})?1[3-9]\d\d[ -](?:\d{{3}}[ -]\d{{4}}|\d{{4}}[ -]\d{{3}})
      | 09\d\d{_GAP}\d{{3}}{_GAP}\d{{3}}                                         # Taiwan
      | (?<![a-z])\+(?!85[23]|86|[48]00|0)\d{{1,3}}(?:[ -]?\d){{9,11}}           # anywhere else
    )(?!\d)""",
    re.VERBOSE,
)
_HONG_KONG_CARD = re.compile(
    r"(?<![a-z0-9])([a-z]{1,2})[ -]?(\d{3} ?\d{3}) ?"
    r"(?:[(（\[] ?[\da] ?[)）\]]|-?([\da])(?![a-z\d]))",
    re.IGNORECASE,
)
_OTHER_CARD = re.compile(
    r"""(?<!\d)(?:
        [1-8]\d{5}[ -]?(?:19|20)\d\d(?:0\d|1[0-2])[0-3]\d[ -]?\d{3}[\dxX]   # the mainland
      | [1-6]\d{5}[3-9]\d(?:0[1-9]|1[0-2])[0-3]\d{4}                        # its older card
      | [157]\d{6}[(（]\d[)）]                                              # Macau
    )(?!\d)""",
    re.VERBOSE,
)
# A look-ahead, so that a number just before the card's does not hide it.
_PAYMENT_CARD = re.compile(r"(?<!\d)(?=((?:[3-6]\d|2[2-7])(?:[ .-]?\d){11,17})(?!\d))")


def personal_data(text: str) -> str | None:
    """The kind of personal data in cleaned text, if it has any."""
    if not _ANY_SIGN.search(text):
        return None
    if ("@" in text or "%40" in text or "at" in text) and _EMAIL.search(text):
        return "e-mail address"
    text = _HAN_DIGITS.sub(lambda run: run[0].translate(_AS_DIGITS), text)
    if not _MANY_DIGITS.search(text):
        return None
    if _OTHER_CARD.search(text) or any(map(_is_identity_card, _HONG_KONG_CARD.finditer(text))):
        return "identity card number"
    if any(_is_payment_card(found[1]) for found in _PAYMENT_CARD.finditer(text)):
        return "payment card number"
    outside_links = text if _PHONE_IN_PATH.search(text) else _PATH.sub(" ", text)
    if _FULL_MOBILE.search(text) or any(map(_is_mobile, _LOCAL_MOBILE.finditer(outside_links))):
        return "mobile number"
    return None


def _is_mobile(found: re.Match[str]) -> bool:
    """Not a round amount such as 50000000, nor a range such as 5000-8000."""
    first, second = found.groups("")
    is_range = first.endswith("00") and second.endswith("00") and first < second
    return not (is_range or found[0].endswith("000000"))


def _is_identity_card(found: re.Match[str]) -> bool:
    """Brackets give a Hong Kong number away. Without them, its check digit has to be right."""
    letters, digits, check = found.groups()
    if check is None:
        return True
    values = [36, *(int(c, 36) for c in letters + digits.replace(" ", "") + check)][-9:]
    return sum(value * (9 - place) for place, value in enumerate(values)) % 11 == 0


def _is_payment_card(number: str) -> bool:
    """Luhn's check, on the whole or on the groups before an expiry date or a security code."""
    digits = ""
    for group in re.findall(r"\d+", number):
        digits += group
        doubled = (int(d) * (1 + place % 2) for place, d in enumerate(reversed(digits)))
        if len(digits) >= 13 and sum(d // 10 + d % 10 for d in doubled) % 10 == 0:
            return True
    return False
