"""Pynini grammars from spoken to written form. See docs/written.md.

They invert the numerals and word lists of the package above, so each reading is written once.

- `line`: the transducer of a whole line.
- `chinese`, `english`: the rules for each language's numbers.
- `numerals`: readers of Chinese numbers.
- `latin`: spelled letters, codes, host names and listed names.
- `common`: costs and helpers.
"""

POWERS = "十廿卅百千萬万億亿"
NUMERALS = f"零〇一幺二兩两三四五六七八九{POWERS}幾几"
BREAK_BYTE = 255  # parts the tokens of a line's output. UTF-8 never has it
