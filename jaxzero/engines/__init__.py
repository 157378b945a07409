"""Speaks GTP and UCI, both to play against outside engines and to serve an agent as one."""
