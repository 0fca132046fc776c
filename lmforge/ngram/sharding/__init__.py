"""Estimate and hold a model in shards, with the kernels that serve whole models.

- `partitioner`: which shard an n-gram belongs to.
- `estimate`: estimation in steps that an engine can spread out.
- `model_shard`: one shard of a model, and joining them.
- `excerpt`: what a shard needs of a model that the driver holds.
"""
