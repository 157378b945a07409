"""Adapters that bring other libraries' games to the `Env` contract."""
