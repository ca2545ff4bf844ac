"""A fitted function: its values, the classes that those decide, and what explains them."""
