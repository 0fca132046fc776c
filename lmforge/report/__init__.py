"""Measure a finished build, for report.json and report.html.

- `measure`: `measure_build`, the entry point. It writes nothing.
- `schema`: the typed `Report`, whose fields are the keys of report.json.
- `sources`: what became of each source, with the next two for a log.
- `query_profile`: each log's languages, lengths and common rewrites.
- `traffic`: a log's records by day, its top and rising queries, and its heaviest users.
- `privacy`: removes the words that too few people typed.
- `pages`: reports and sweeps as HTML.
- `verdict`: the report as a few plain sentences.
"""
