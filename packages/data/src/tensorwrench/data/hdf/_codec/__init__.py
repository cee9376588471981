"""What a value looks like in a file. Reading and writing share this."""
