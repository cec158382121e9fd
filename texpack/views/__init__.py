"""Text, HTML and PNG pictures of a texture or a buffer, made from plain arrays."""
