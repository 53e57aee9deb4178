"""One folder for each framework, with its tables and causes."""
