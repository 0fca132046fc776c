"""Small pieces of English for messages and reports."""


def count_noun(count: float, noun: str) -> str:
    """Return a count with its noun, as in "1 record" and "1,200 records"."""
    return f"{count:,.0f} {noun}" if count == 1 else f"{count:,.0f} {noun}s"
