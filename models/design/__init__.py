"""From tables and formulas to blocks of numbers and their summaries."""
