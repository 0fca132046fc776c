"""Template grammars: a language model from weighted patterns such as `由{place}(點去|去){place}`.

- `grammar`: `read_grammar`, the entry point from files to a grammar in spoken form.
- `estimate`: `estimate_grammar_model`, the entry point from a grammar to an n-gram model.
- `patterns`: the syntax of a pattern.
- `automaton`: a grammar as a stochastic automaton over a model's tokens, compiled with Pynini.
- `counts`: expected n-gram counts, taken from that automaton without listing its sentences.
"""
