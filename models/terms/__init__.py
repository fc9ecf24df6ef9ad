"""Terms: columns with a prior, and the way back to the user's coefficients."""
