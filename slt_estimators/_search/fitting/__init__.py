"""Fit the candidates. Those that share a kernel are fitted along one *path*."""
