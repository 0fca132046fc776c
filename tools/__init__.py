"""Tools for maintainers, which the package never imports.

- `tables`: learns the tables that ship.
- `doc_tables`: writes the tables of experiments and benchmarks into the docs.
- `spark_cluster`: a standalone Spark on loopback.
- `check_executor_loss`: a fault drill on that cluster.
"""
