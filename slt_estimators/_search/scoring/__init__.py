"""The caller's ``scoring``, and the risk that a search derives from it."""
