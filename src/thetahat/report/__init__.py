"""Text, HTML, pictures and JSON, made from records."""
