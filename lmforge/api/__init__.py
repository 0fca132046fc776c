"""The Python functions behind the commands. Importing one module loads only what it needs.

building      build
normalizing   normalize, explain, normalizer
tokenizing    tokenize
translating   translate, learn_rules
pronouncing   pronounce
training      train
models        prune, mix, check, load
perplexity    perplexity
exporting     export
decoding      decode_syllables, decode_posteriors, tune_on_text, tune_on_posteriors
scoring       score
"""
