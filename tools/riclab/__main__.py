"""`python -m riclab`."""

from riclab.cli import main

main()
