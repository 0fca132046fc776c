"""Detection of addresses that single out one home, such as 太古城 海棠閣 18樓B室.

Streets, buildings, floors and shops are places that many people search for. An address is personal
once it has both a flat and a name that says where the flat is.
"""

import re

from lmforge.core.han import HAN

_NUMBER = r"(?:\d{1,4}|[〇零一二三四五六七八九十廿卅]{1,4})"
_GAP = r"[ ,，、.+#/-]{0,3}"
_START = r"(?<![a-z])"
_END = r"(?![a-z\d])"

_FLOOR = (
    rf"(?:{_NUMBER} ?(?:字?[樓楼]|[層层]|(?:/ ?)?f{_END}|(?:st|nd|rd|th)? ?(?:floor|flr?){_END})"
    rf"|{_START}(?:floor ?\d\d?|g/f){_END}|地下)"
)
_BLOCK = (
    rf"(?:(?:{_NUMBER}|{_START}[a-z]) ?(?:[座棟栋幢]|[號号][樓楼]|單元|单元)"
    rf"|{_START}(?:block|blk|tower)\.? ?(?:[a-z]|\d\d?){_END})"
)
_UNIT = (
    rf"(?:(?:{_START}[a-z]\d{{0,2}}|{_NUMBER}[a-z]?) ?[號号]?"
    r"(?:室(?![\d一二兩两三][廳厅衛卫]|[內内外])|單位|单位)"  # 2室1廳 counts rooms
    rf"|{_START}(?:flat|flt|room|rm|unit|apt|apartment|suite)\.?"
    rf"(?: [a-z]\d{{0,2}}| ?#?\d{{1,4}}[a-z]?){_END})"
)
# After a floor or a block, the word for a flat is often left out: 18樓B, 3座18B, 2單元502.
_LETTER = rf"[a-hj-n]{_END}(?![區区出舖鋪铺館馆廳厅])"
_DOOR_NUMBER = rf"\d\d?0[1-9]{_END}(?!年|[號号]?[舖鋪铺])"
_BUILDING = r"(?:[閣阁苑邨村廈厦軒轩樓楼居臺台園园庭]|中心|小[區区]|公寓|\d[號号])"
_ENGLISH_PLACE = (
    rf"{_START}(?:house|court|building|bldg|mansions?|estate|gardens?|tower|centre|center|villas?"
    rf"|road|rd|street|st|avenue|ave|drive|dr|lane|blvd){_END}"
)

# Every address of a flat has one of these.
MAY_BE_FLAT = re.compile(
    rf"(?:{_NUMBER}|[a-z]) ?[號号]?[室座棟栋幢樓楼單单]"
    "|flat|flt|room|rm|unit|apt|apart|suite|block|blk|tower"
)
_HAS_NUMBER = re.compile(rf"{_NUMBER}|(?<![a-z])[a-z](?![a-z])")
_FLAT = re.compile(
    "|".join(
        [
            rf"(?:{_FLOOR}|{_BLOCK}){_GAP}{_UNIT}",
            rf"{_UNIT}{_GAP}(?:{_FLOOR}|{_BLOCK})",
            rf"{_NUMBER}[樓楼]{_GAP}(?:{_LETTER}|{_DOOR_NUMBER})",
            rf"{_BLOCK}{_GAP}(?:\d\d?(?!f){_LETTER}|{_DOOR_NUMBER}|{_FLOOR}{_GAP}{_LETTER})",
            rf"{_BUILDING}{_GAP}(?![一二三四五六七八九]室){_UNIT}",
            rf"{_ENGLISH_PLACE}{_GAP}{_UNIT}",
            rf"{_UNIT}{_GAP}(?:[a-z\d]{{1,20}} ){{1,4}}{_ENGLISH_PLACE}",
        ]
    )
)
_NUMBERED_PART = re.compile(f"{_BLOCK}|{_FLOOR}|{_UNIT}")
_NAME = re.compile(f"[{HAN}]{{2}}|[a-z]{{3}}")


def has_home_address(text: str) -> bool:
    """Return True if the text names a flat and where it is.

    Args:
        text: Written or spoken form, in lower case. `2樓 B室` alone could be anywhere.
    """
    if not (MAY_BE_FLAT.search(text) and _HAS_NUMBER.search(text) and _FLAT.search(text)):
        return False
    return _NAME.search(_NUMBERED_PART.sub(" ", text)) is not None
