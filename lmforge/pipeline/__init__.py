"""The stages from a recipe to a pruned language model, written once for both engines.

- `runner`: the entry point, which runs each stage when it is first needed.
- `prepare`: all of a recipe's text to spoken form, by way of parse, read and normalize.
- `parse`: each file to rows, once.
- `read`: those rows to the source's distinct records.
- `normalize`: records to sentences in spoken form. `verbalize` does that for one batch.
- `lm`: spoken text to one mixture, by way of tokenize, count and estimate.
- `tokenize`: sentences to tokens.
- `vocabulary`: the choice of the words that all the sources share.
- `count`: tokens to sharded n-gram counts.
- `shared_counts`: completes the counts that several shards need.
- `estimate`: counts to each source's model, and their mixture.
- `prune`: the sharded mixture to a pruned model on the driver.
- `write_arpa`: the sharded mixture to ARPA text in parts.
- `text_table`: the table in which text moves between stages.
- `hygiene`: drops half-typed queries, and counts each person once a day.
- `url_words`: the logs' own English words, which help to split domain names.
- `written_forms`: how the logs' users write each query and phrase.
"""
