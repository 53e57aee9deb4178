"""The user's own script."""
