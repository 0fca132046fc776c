"""Run stages on one machine or on Spark, and cache them. Nothing here knows of language.

- `session`: the entry point, which opens an engine with its stage cache.
- `base`: the protocols that both engines implement.
- `local`, `spark`: the two engines.
- `ops`: union, top k and tree reduction, built on the protocols.
- `blocks`: arrays packed as rows, for shuffling by shard.
- `cache`: finished stages, keyed by their code and inputs.
"""
