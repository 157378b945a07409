"""The command line, with a thin module for each command."""
