"""Tables, pages and statistics."""
