"""The weighted transducers G, L, LG and HLG.

- `lg`: the entry point, from a model and a lexicon to LG.
- `grammar_fst`, `lexicon_fst`: G and L.
- `hlg`: LG under the CTC topology, for other decoders.
- `oov_loop`: a path through LG for unseen English words.
- `fst`, `storage`: the transducer type, and its files.
- `tokens`: a lexicon in the tokens of a phone set or of another recogniser.
- `multiwords`: arcs for tokens that span several words.
"""
