"""Whether an answer exists, and if not, why."""
