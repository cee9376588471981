"""Find when each word of a written text is spoken."""
