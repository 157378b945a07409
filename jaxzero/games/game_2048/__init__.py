"""2048, a puzzle of sliding tiles, and a network made for it."""
