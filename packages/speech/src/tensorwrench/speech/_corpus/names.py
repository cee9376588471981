"""The extensions of manifests and transcripts."""

TABLE_SUFFIXES = (".csv", ".tsv")
JSON_SUFFIXES = (".json", ".jsonl", ".manifest")
TRANSCRIPT_SUFFIXES = (".srt", ".vtt", ".ctm", ".textgrid")
