"""`python -m cwise` runs a program with fusion on, or prints `cwise.info()`."""

from cwise._runner.command_line import main

if __name__ == "__main__":
    main()
