"""Drawings, figures and animations, which are made from plain arrays and know no game."""
