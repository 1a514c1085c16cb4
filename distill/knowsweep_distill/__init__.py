"""A local student, helped by a teacher that sees only keywords."""
