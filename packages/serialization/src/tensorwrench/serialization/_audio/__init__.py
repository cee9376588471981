"""Decoding, resampling and encoding behind `serialization.audio`."""
