"""The built-in games, each with its rules, drawing, bots and any network made for it."""
