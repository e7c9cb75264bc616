"""Tests of the op definitions: dtype promotion and operand validation."""
