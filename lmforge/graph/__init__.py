"""The transducers G, L, LG and HLG, token tables, and exports for other recognisers."""
