"""Pig, a dice game, and its exact solution."""
