"""Op semantics: the op tables, operand descriptors, type promotion, validation and lowering."""
