"""Flax torsos and heads behind a pure `(init, apply)` pair."""
