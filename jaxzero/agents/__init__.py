"""The `Agent` contract, and players that fit it."""
