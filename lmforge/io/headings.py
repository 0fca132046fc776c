"""The headings that tables usually give their columns, and how headings are compared."""

import re
import unicodedata
from collections.abc import Container, Iterable, Sequence

TEXT_HEADINGS = """
    query queries search_query search_term keyword keywords text sentence
    查詢 查询 關鍵字 關鍵詞 关键词 搜尋字詞 搜索词
""".split()
# The others are in order of preference. A person's id comes before a device's or a session's.
USER_HEADINGS = """
    user_id user uid username account_id member_id customer_id anon_id user_hash user_pseudo_id
    用戶 用户 用戶id 用户id 用戶編號 用户编号 使用者 使用者id 會員編號 会员编号
    client_id visitor_id anonymous_id distinct_id device_id cookie_id cookie
    session_id session sid ip ip_address client_ip remote_addr remote_ip
""".split()
DATE_HEADINGS = "date event_date query_date search_date day dt 日期".split()
TIME_HEADINGS = """
    timestamp datetime event_timestamp event_time query_time search_time created_at ts time
    時間 时间 時間戳 时间戳 日期時間 日期时间 訪問時間 访问时间 搜尋時間 搜索时间 查詢時間 查询时间
""".split()
LOG_HEADINGS = [*TEXT_HEADINGS, *USER_HEADINGS, *DATE_HEADINGS, *TIME_HEADINGS]

# The headings that several kinds of side file share, as `side_tables.Schema` takes them.
WORD_HEADINGS = """
    words term token name text entry headword phrase chinese hanzi
    詞 词 詞語 词语 詞彙 词汇 單詞 单词 字詞 字词 字 漢字 汉字 中文 名稱 名称
"""
COUNT_HEADINGS = "counts frequency freq weight 次數 次数 詞頻 词频 頻率 频率 頻次 频次 權重 权重"
READING_HEADINGS = """
    readings pronunciation pronunciations phones phone phonemes jyutping pinyin
    讀音 读音 發音 发音 拼音 粵拼 粤拼
"""

_IGNORED = re.compile(r"[\s_@\ufeff-]+")


def fold_heading(heading: str) -> str:
    """Return the form in which `user_id`, `userId` and `User ID` are equal."""
    return _IGNORED.sub("", unicodedata.normalize("NFKC", heading).casefold())


def fold_headings(headings: Iterable[str]) -> frozenset[str]:
    """Return the set of the headings' folded forms."""
    return frozenset(map(fold_heading, headings))


def find_heading(
    headings: Sequence[str], usual: Sequence[str], taken: Container[int | None] = ()
) -> int | None:
    """Return the index of the column with the earliest of the usual headings, if there is one.

    A nested field is also known by the end of its path: `_source.user.id` is a `user_id`.
    """
    indices: dict[str, int] = {}
    for index, heading in sorted(enumerate(headings), key=lambda item: item[1].count(".")):
        if index not in taken:
            path = fold_heading(heading).split(".")
            for start in range(len(path)):
                indices.setdefault("".join(path[start:]), index)
    return next((indices[name] for name in map(fold_heading, usual) if name in indices), None)


def list_headings(headings: Sequence[str]) -> str:
    """Return the columns as a message lists them: 1 'query', 2 'count'."""
    return ", ".join(f"{n} {heading[:24]!r}" for n, heading in enumerate(headings[:30], 1))
