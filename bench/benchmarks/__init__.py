"""The sections of `./dev bench`."""
