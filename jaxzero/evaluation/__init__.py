"""Measures how well an agent plays, by matches, ratings and mistakes on solved positions."""
