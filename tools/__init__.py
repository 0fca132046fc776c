"""Tools for maintainers, which the package never imports."""
