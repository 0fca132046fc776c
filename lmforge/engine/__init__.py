"""Run stages on one machine or on Spark, and cache them. Nothing here knows of language.

- `session`: the entry point, which opens an engine with its stage cache.
- `base`: the protocols that both engines implement.
- `local`, `spark`: the two engines. `workers` and `shuffle` are parts of the local one,
  and `spark_session` of the other.
- `broadcast`: values for every task, by way of files.
- `ops`: union, top k and tree reduction, built on the protocols.
- `blocks`: arrays packed as rows, for shuffling by shard.
- `cache`: runs a stage unless it is already done.
- `keys`: a stage's key, from its code and inputs.
- `store`: a stage's files, committed by a manifest.
- `retention`: deletes the stages that later builds have replaced.
"""
