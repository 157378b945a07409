"""The `Env` contract, its checker, the batched wrapper and the games."""
