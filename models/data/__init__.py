"""Tables, and their rows as blocks of numbers."""
