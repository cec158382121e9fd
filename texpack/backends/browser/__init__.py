"""WebGL2 in any browser, over one channel."""
