"""Inverse text normalisation: spoken form back to what people type. See docs/written.md.

- `denormalizer`: runs the inverse grammar on a line, and lets a log's forms override it.
- `forms`: the table of how a log's users write each phrase, and the phrases to count for it.
"""
