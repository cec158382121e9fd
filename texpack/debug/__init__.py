"""Checks a dump, says why it is wrong, and finds its layout. Nothing here needs a GPU."""
