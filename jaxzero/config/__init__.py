"""Checked settings, the files that hold them, and the error for users' mistakes."""
