"""The compiled loops, in one subpackage for each instruction set."""
