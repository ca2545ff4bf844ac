"""A *criterion* estimates the risk of one fit."""
