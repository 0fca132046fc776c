"""Inverse text normalisation: spoken form back to what people type. See docs/written.md.

- `denormalizer`: runs the inverse grammar on a line, and lets a log's forms override it.
- `grammar`, `search`: the compiled grammar's cache, and the best path through it.
- `forms`: the table of how a log's users write each query and phrase.
- `phrases`, `learning`: what a build counts for that table, and how the counts decide.
"""
