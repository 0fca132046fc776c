"""From raw query logs to a speech recogniser's language model, lexicon and search graph."""
