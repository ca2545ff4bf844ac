"""The caller's rows: what is drawn independently among them, and how they are split."""
