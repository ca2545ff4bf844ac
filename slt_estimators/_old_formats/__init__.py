"""All that only opens the files of earlier releases. Only `_state` imports it.

`paths` finds the classes that have moved, and `migrations` brings their attributes up to date.
"""
