"""Lost Cities: its rules, its drawing, two bots and a network."""
