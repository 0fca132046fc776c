"""The experiments on real speech. Run them with `make speech`."""
