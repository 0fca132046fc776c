"""The commands that make the figures in docs/results.md."""
