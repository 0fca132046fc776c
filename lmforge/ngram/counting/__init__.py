"""Count n-grams, in fixed point."""
