"""Runs texpack's fragment programs in WebGL2, in a headless browser."""
