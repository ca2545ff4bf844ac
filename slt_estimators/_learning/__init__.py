"""Learn a kernel from a table and its targets. Arrays in, a fixed kernel out."""
