"""Version knowledge, as tables. What the installed files say outranks all of it."""
