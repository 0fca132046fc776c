"""The types and helpers that every package shares.

- `errors`: `UserError`, its kinds, and messages that name options.
- `locale`, `han`: the supported locales, and what counts as a Han character.
- `cmudict`: English words and their pronunciations.
- `batch`, `vocabulary`, `drops`: text with counts, word ids, and dropped records.
- `quoted`: marks the strings of a report that quote users' text.
- `read_options`, `progress`: how to read input, and how to show long steps.
- `cache`, `digests`: the user's cache folder, and checksums of code and stored files.
- `garbage`, `forks`: cheaper handling of freed memory, and Python code on several cores.
- `arrays`, `jit`, `hashing`, `search`, `threads`: NumPy types, and support for Numba kernels.
"""
