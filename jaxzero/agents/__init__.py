"""The `Agent` contract, and the agents that work for any game."""
