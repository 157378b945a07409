"""Private helpers that know nothing of games or learning."""
