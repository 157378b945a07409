"""Opened results: trained models, learning curves, agents by name and tournaments."""
