"""What training a Hugging Face model on a packed corpus needs."""
