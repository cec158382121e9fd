"""Pages that run on a device with nothing but a browser, and the results that they save."""
