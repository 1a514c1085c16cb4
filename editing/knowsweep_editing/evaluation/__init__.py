"""What `scoped` is made of: reading a text, comparing it with an edit, and the edit's own update."""
