"""The cases of the suite, with a module for each group."""
