"""Records a live engine in a browser, and finds its first wrong op."""
