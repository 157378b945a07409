"""Serves any agent to other programs, over the protocols GTP and UCI."""
