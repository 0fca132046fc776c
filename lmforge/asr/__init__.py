"""Speech recognition with a build: decode, tune and evaluate.

- `recognizer`: opens a build's decoder and an acoustic model, and transcribes a clip.
- `results`: what decoding and transcribing return.
- `tune`: fits the decoder's scales to dev data.
- `evaluate`: error rates and WebScore on test text and speech.
- `eval_sets`: the clips and documents that a recipe measures with.
- `posterior_files`: posteriors from .npy and .npz files.
- `text_input`: decoding without audio, by way of the next two.
- `syllable_parser`: typed Jyutping or Pinyin as input for the search.
- `simulated_channel`: simulated posteriors for text.
"""
