"""Sogo, which is Connect Four in a cube, and a network made for it."""
