"""Write timed words in the formats of players, editors and scoring tools."""
