"""Finding modes. Each solver checks its own optimality conditions."""
