"""The `Algorithm` contract, what algorithms share, and a folder for each."""
