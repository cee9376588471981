"""Count the errors of transcripts."""
