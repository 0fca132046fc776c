"""Read, write and validate ARPA files."""
