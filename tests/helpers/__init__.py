"""What the tests share: plain references, real processes, and the programs that use our models."""
