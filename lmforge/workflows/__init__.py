"""Whole jobs, each from the files that a user gives to the folder or file that she gets.

- `build`: a recipe to a build folder. Start here to follow a build.
- `names`: the step of a build that checks its listed names.
- `select_prompts`: the step of a build that chooses the queries for the recording page.
- `sweep`: many builds from one set of counts.
- `compare`: two builds on the same test sets, against the recipe's limits.
- `explain`: why a build scores a query as it does.
- `perplexity`: the table of `ppl`, for model files and builds.
- `train_lm`, `train_lm_sharded`: tokenised text to an ARPA file, in memory or through shards on
  disk.
- `train_acoustic`: transcribed clips to an acoustic model.
"""
