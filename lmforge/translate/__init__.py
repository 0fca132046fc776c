"""Standard Chinese to written Cantonese, by learned rules."""
