"""Jyutping, Pinyin and English readings, and phone sets."""
