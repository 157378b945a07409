"""AlphaZero: self-play with search, and a network that learns from it."""
