"""`python -m slicewright.cli`."""

from .main import main

main()
