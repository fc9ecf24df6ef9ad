"""Gibbs sampling for any number of terms, dense or indexed, under any likelihood. All chains move in one batch."""
