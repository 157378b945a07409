"""The `Env` contract, its checker, batching, symmetries, and adapters for other libraries."""
