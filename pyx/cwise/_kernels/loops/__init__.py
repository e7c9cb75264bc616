"""The loops that apply formulas to arrays, and the ABI through which they are called."""
