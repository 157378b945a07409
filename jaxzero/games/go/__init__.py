"""Go: its rules, what a network sees of it, and its drawing."""
