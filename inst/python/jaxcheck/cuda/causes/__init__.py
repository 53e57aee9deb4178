"""Causes in the driver, the GPU, the libraries and the compiler."""
