"""Run stages on one machine or on Spark, and cache them. Nothing here knows of language."""
