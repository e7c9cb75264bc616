"""`cwise.fuse`: rewrites a function so that its array ops are evaluated lazily and fused."""
