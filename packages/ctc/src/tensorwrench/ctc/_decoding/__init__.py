"""From scores to text: vocabularies, language models and searches."""
