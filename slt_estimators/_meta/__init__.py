"""How the search and the certified threshold begin a fit.

They share out its arguments, and hold out some rows.
"""
