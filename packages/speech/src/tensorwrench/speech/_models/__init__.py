"""Load a CTC model, and run it over audio of any length."""
