"""The nouns that every package shares."""
