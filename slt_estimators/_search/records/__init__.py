"""What the stages of a search hand to each other."""
