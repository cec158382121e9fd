"""Layouts and plans. Nothing here needs a GPU."""
