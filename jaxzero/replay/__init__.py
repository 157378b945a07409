"""Replay buffers that stay on the device: uniform, prioritised and reservoir-sampled."""
