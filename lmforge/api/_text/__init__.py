"""The text functions, for files and for strings: normalise, translate, tokenise and pronounce."""
