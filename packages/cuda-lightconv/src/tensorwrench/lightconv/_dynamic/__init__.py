"""Dynamic convolution, whose taps differ from frame to frame."""
