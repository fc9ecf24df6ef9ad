"""The MLE, the MAP, the closed form and the posterior: each checks that it exists, and chooses an engine."""
