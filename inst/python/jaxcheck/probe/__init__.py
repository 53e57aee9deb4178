"""Code that runs inside the user's Python, which may be 3.8. It imports nothing from the core."""
