"""Estimate a language model from text files and corpora, and tune its weights."""
