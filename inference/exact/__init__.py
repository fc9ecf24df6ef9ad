"""Closed forms, and independent draws from them."""
