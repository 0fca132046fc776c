"""Read users' text files, and write results atomically.

- `records`: the entry point for logs and corpora, as batches of text and counts.
- `files`: finds files, and opens them as bytes or lines.
- `tables`, `delimited`: a log's columns, and the cells of TSV and CSV lines.
- `fields`: counts and missing values, as people write them.
- `builtin_corpora`: the text that the demo is built from.
- `atomic`: files and folders that replace earlier ones only once they are whole.
- `headings`: finds a table's header and its columns.
- `times`: the dates and times of a log's rows.
- `formats`, `json_records`: open a table of any format as rows of text.
- `side_tables`: small files with named columns, such as word lists.
"""
