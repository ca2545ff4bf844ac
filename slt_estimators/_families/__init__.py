"""What lets other libraries' models compete with ours on a raw table, and blends them."""
