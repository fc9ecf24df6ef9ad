"""What the inference functions return."""
