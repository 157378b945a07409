"""Chess and Gardner chess as people write and see them. Their rules are pgx's."""
