"""What was counted: recognising the files that a store already holds."""
