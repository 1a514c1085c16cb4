"""The package name reserved for the distill task (a teacher that sees only keywords)."""
