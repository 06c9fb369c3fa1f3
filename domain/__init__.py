"""Pure rules. Time, ids and observations arrive as arguments; decisions leave as events."""
