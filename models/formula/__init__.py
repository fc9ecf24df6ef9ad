"""From a formula and a table to encoded columns."""
