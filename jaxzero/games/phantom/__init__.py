"""Phantom Tic-Tac-Toe: its rules, and its exact best response."""
