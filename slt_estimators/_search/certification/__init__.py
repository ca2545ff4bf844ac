"""The winner's certificate: the facts about it, and the bound that the allow-list then permits."""
