"""Records of whole games, and the files that hold them: SGF, PGN and a plain format."""
