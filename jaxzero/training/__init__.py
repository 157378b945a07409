"""Everything impure about a run: presets, the loop, devices, and the run folder."""
