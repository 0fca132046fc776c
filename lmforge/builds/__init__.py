"""Read and write the parts of a build folder. See docs/formats.md.

- `folder`: where each part lives, and the class that loads them. Start here.
- `manifest`: the schema of manifest.json.
- `graphs`: the search graph for each inventory of tokens.
- `scales`: the decoder's tuned scales, in scales.json.
- `text_processor`: raw text to the tokens of the build's model.
- `perplexity`: scores text with the build's models.
- `shares`: each source's share of each n-gram.
- `prompts`: the logs' commonest whole queries, for the recording page.
- `carry_over`: keeps the user's tuning when a build is made again.
"""
