"""Linear algebra, which knows nothing of a model."""
