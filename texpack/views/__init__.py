"""Text, HTML and PNG pictures of a texture, made from plain arrays."""
