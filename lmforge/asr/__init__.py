"""Speech recognition with a build: decode, tune and evaluate."""
