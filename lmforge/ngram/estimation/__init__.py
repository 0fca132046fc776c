"""Estimate a smoothed model from counts.

- `estimate`: the entry point.
- `config`: the order, smoothing method and cut-offs.
- `count_stats`: the sums from which discounts are chosen.
- `discounts`: Kneser-Ney's and Katz's discounts.
- `tuned_defaults`, `tuned_fit`: the discounts of the smoothing `tuned`, and their fit to dev text.
- `smooth`: counts and discounts to probabilities.
"""
