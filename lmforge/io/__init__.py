"""Read users' text files, and write results atomically.

Entry points:
- `records`: logs and corpora, as batches of text and counts. A bad row is dropped and counted.
- `side_tables`: small files with named columns, such as word lists. A bad row is refused.
- `files`: finds files, and opens them as bytes or lines.
- `stores`: the file system layer, for paths and URIs alike.
- `published`: folders at a URI, which a manifest commits.
- `pieces`: cuts a large log for several tasks.
- `atomic`: files and folders that replace earlier ones only once they are whole.
- `held_out`: which options a dev or test file is read with.
- `spool`: a run's intermediate values, on disk.
- `builtin_corpora`: the text that the demo is built from.

Beneath them:
- `tables`: a log's header and columns.
- `formats`: opens a table of any format as rows of text, with `delimited` and `json_records`.
- `rows`: those rows, in Arrow arrays.
- `headings`, `fields`, `times`: headings, counts and dates, as people write them.
"""
