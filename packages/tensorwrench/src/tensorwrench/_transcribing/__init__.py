"""What the `transcribe` command needs for many recordings: their names, their outputs, resuming and ranks."""
