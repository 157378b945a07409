"""Batched tree search through mctx."""
