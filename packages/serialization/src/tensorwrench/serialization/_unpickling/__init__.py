"""Reading pickles and checkpoints without running code from them."""
