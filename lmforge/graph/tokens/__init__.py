"""Write a build's words in the tokens that an acoustic model outputs.

- `inventory`: the entry point, for a phone set or a token table.
- `token_table`: another recogniser's tokens.txt or vocab.json.
- `han`, `latin`: Han characters and English words in such a table's tokens.
"""
