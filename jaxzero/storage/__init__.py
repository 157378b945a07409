"""What a run keeps on disk: its folder, checkpoints, exports and metrics log."""
