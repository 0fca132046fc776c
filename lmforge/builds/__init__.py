"""Read and write the parts of a build folder. See docs/formats.md."""
