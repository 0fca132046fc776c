"""Render reports and sweeps as self-contained web pages.

- `rendering`: fills the Jinja templates in templates/.
- `plots`: a sweep's plots, as SVG.
"""
