"""Tokenised text as arrays of word ids."""
