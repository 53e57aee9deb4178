"""The first reticulate that works with something. Source: reticulate's NEWS.md."""

MANAGES_FROM = "1.41"
FIRST_FOR_PYTHON = (("3.13", "1.40"), ("3.12", "1.33"))
FIRST_FOR_NUMPY_2 = "1.38"
FIRST_FOR_UV = ("0.8.0", "1.44")
