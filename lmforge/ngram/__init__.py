"""Back-off n-gram models. Each row below imports only from the rows after it.

- `pruning`, `mixing`: make a model smaller, and merge several.
- `sharding`: estimate and hold a model in shards.
- `estimation`: counts to a smoothed model.
- `counting`, `arpa`: text to counts, and ARPA files.
- `model`, `lookup`, `score`, `assemble`, `backoff`, `history_probs`, `unseen`, `npz`, `sorting`,
  `support`: the model type and its operations.
- `text`: tokenised text as word ids.

Entry points: `estimation.estimate.estimate`, `pruning.iterative.prune`, `score.score`,
`arpa.reader.read_arpa` and `arpa.writer.write_arpa`. `model` defines the terms, and docs/methods.md
says where each method is derived.
"""
