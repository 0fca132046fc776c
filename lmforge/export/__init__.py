"""Write a model and its lexicon as the folder that another recogniser loads.

- `kaldi`: dict/, G, L and LG.
- `sherpa_onnx`: HLG and its symbol tables.
"""
