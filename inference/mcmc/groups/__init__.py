"""Samplers for group effects under Normal priors, whose cost grows with the levels and not with their square."""
