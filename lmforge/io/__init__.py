"""Users' files in, batches of (text, count) out."""
