"""The log likelihood and the log posterior, in NumPy."""
