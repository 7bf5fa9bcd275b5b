"""The `Counts` value, what makes it from text and count files, and the count file formats. No SQL."""
