"""Private helpers for pytrees, masks, files and hardware, which depend on no game or algorithm."""
