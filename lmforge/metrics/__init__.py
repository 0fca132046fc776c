"""Measures of language models and of recognisers, as functions of plain data.

- `stats`: the typed results of scoring a recogniser.
- `error_rate`: mixed error rates and alignments.
- `perplexity`: perplexity, including across different units.
- `webscore`: whether a hypothesis finds the same documents as its reference.
- `bootstrap`: confidence intervals.
- `transcripts`: the form in which transcripts are scored.
- `readings`: errors that differ only in how a number or symbol is read.
- `transcript_files`: references and hypotheses, from Kaldi's, sclite's and other files.
"""
