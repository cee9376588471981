"""Find where somebody speaks, and cut a recording into the pieces that a model is given."""
