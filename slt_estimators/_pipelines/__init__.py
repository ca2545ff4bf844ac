"""The way to the model inside pipelines and other wrappers."""
