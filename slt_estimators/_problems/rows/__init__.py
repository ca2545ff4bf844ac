"""The training rows, their weights and their targets."""
