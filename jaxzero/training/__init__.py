"""Trains runs: the run loop, devices, sweeps, callbacks, signals and the display of progress."""
