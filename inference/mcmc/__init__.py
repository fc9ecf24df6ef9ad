"""Engines that draw from the posterior."""
