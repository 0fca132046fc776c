"""Speech recognition with a build: decode, tune and evaluate.

- `recognizer`: the `Recognizer`, which every caller decodes with. Start here.
- `loading`: its parts, from a build and an acoustic model.
- `results`: what decoding and transcribing return.
- `names`: decodes the listed names, and strengthens those that lose.
- `typed_queries`: decodes known texts from their syllables, for that check and for `compare`.
- `pseudo_labels`: labels clips with what is recognised in them, for self-training.
- `utterances`: dev and test sets, of text or speech alike.
- `tune`: fits a recogniser's scales to a dev set.
- `evaluate`: its error rates and WebScore on test sets.
- `evaluate_build`: both of those, on the data that a recipe names.
- `eval_sets`: a recipe's clips and documents.
- `posterior_files`: posteriors from .npy and .npz files.
- `text_input`: text as a recogniser's input, by way of the next two.
- `syllable_parser`: typed Jyutping or Pinyin as emissions.
- `simulated_channel`: simulated posteriors for text.
"""
