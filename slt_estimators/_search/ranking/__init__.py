"""Choose the winner: a *criterion* estimates each fit's risk."""
