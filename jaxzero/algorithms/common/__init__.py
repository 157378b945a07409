"""The public parts from which algorithms are built."""
