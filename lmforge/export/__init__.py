"""Write a build as the folder that another recogniser loads.

- `targets`: the entry point, and the table of targets. A new one is a module and a row there.
- `options`: what every target takes and returns.
- `kaldi`, `sherpa_onnx`, `wenet`, `icefall`: search graphs, and the files that make them.
- `kenlm`: the model as a KenLM binary, whose format is in `probing`.
- `token_lexicons`, `ctc`: the build's words in the recogniser's tokens, and HLG, for those.
- `hotwords`, `sherpa_replace`: the user's names, for recognisers that take no graph.
- `homophones`, `phrase_writer`: how a recogniser would hear and write a name, for those two.
"""
