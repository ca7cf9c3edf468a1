"""The apps that ship with riclab. They use the public SDK alone."""
