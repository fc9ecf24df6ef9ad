"""Questions put to a fit: averages, contrasts, slopes, probabilities and R²."""
