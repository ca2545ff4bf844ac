"""Refit the winner, and give it a certificate and its intervals or sets."""
