"""Normalise, translate, tokenise and pronounce text, as strings or from files.

Each job has a `TextFunction` (see `function`), which takes strings. The function of the command's
name runs it over the records of files (see `lines`).
"""
