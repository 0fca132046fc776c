"""Back-off n-gram models: counting, smoothing, mixing, pruning, scoring and ARPA."""
