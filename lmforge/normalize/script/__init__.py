"""Convert text to a locale's script and its usual character variants.

- `convert`: the entry point.
- `homophones`: Cantonese characters that were typed as everyday ones.
- `model`: chooses among a character's conversions by context.
- `stand_ins`: characters that were typed in pieces or by sound.
- `variants`: one form for each character.
"""
