"""Lets a person play against an agent, in a terminal or a notebook."""
