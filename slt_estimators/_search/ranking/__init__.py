"""Pick the winner, and report on all the candidates."""
