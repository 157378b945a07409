"""Exact tools for small games: enumeration, best responses, tabular CFR and policy files."""
