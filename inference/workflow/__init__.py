"""What is done with answers: checking, comparing and choosing."""
