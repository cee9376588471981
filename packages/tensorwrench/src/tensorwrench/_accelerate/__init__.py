"""`accelerate`, and what it puts into a model of transformers. Pickled models name the functions of these modules."""
