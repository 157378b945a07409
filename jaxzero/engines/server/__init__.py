"""Serves any agent to other programs, over the Go Text Protocol or the Universal Chess Interface."""
