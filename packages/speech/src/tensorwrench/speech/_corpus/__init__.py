"""Read corpora. Each layout has a file, whose reader yields an `Utterance` or an error for each row."""
