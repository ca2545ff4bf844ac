"""Newton's method for a smooth convex loss: `losses` gives its derivatives, `spaces` the functions
that f is drawn from, and `newton` joins the two.
"""
