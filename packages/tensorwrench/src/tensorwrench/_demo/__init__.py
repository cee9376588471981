"""A small speech recogniser that uses every package. Start reading at main.py."""
