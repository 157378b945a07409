"""Othello: its rules, and the sets of cells in which they are written."""
