"""The caller's rows and metadata, and their holdout into folds and held-out rows."""
