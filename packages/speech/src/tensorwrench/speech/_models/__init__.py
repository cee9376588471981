"""Load CTC models and transducers, and run them on windows of audio."""
