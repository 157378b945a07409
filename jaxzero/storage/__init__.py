"""Reads and writes a run's files: its folder, checkpoints, exports and metrics log."""
