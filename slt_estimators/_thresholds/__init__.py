"""A classifier whose threshold keeps a promise."""
