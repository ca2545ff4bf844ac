"""What is tried: a *structure* proposes candidates, a round at a time."""
