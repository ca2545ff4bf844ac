"""What the search and the certified threshold share.

That is the caller's rows and metadata, their division into folds and held-out rows, and the way to
the model inside a pipeline.
"""
