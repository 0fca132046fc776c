"""Text normalisation, from written form to spoken form. Start at `normalizer.Normalizer`."""
