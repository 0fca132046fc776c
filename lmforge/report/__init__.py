"""Measure a finished build, for report.json and report.html.

- `measure`: `measure_build`, the entry point.
- `schema`: the report's type and its fixed names.
- `query_profile`: each log's languages, lengths and common rewrites.
- `privacy`: which words a report may quote.
- `pages`: reports and sweeps as HTML.
- `traffic`: a log's records by day, its top and rising queries, and its heaviest users.
- `verdict`: the figures as a few plain sentences.
"""
