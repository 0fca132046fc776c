"""Convert text to a locale's script and its usual character variants.

- `convert`: the entry point.
- `classifier`: logistic regressions over a character's context.
- `directions`: to Traditional and to Simplified.
- `homophones`: Cantonese characters that were typed as everyday ones.
- `model`: the tables of characters, and the contexts of the ambiguous ones.
- `stand_ins`: characters that were typed in pieces or by sound.
- `variants`: one form for each character.
"""
