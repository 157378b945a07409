"""How well an agent plays: matches, and mistakes on solved positions."""
