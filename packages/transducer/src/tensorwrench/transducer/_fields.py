"""The positions of the numbers that the stages keep for each cell. csrc/problem.h defines them."""

# A summary.
BLANK_LOGIT, LABEL_LOGIT, PEAK, OTHERS, LABEL = range(5)
SUMMARY_FIELDS = 5

# The factors of a gradient. PEAK and LABEL stand where they do in a summary, and the durations' gradients follow.
BLANK_GRADIENT, LABEL_GRADIENT, SCALE, OCCUPANCY = 0, 1, 3, 5
FACTOR_FIELDS = 6

NO_LABEL = -1  # In the last column, from which only a blank leads on.
