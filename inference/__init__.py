"""The answers: estimates, closed forms, samplers, and the checks on them."""
