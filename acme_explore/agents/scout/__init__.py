"""Scout: a clone of the moves that lead to success, and a critic that edits its actions."""
