"""Run a model over recordings of any length and number: read them, batch their windows, and join the results."""
