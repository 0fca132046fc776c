"""Scripts that learn the shipped tables from the public data: `make tables DATA=...`."""
