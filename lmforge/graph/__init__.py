"""The transducers G, L and LG, and exports for other recognisers."""
