"""The store's jobs, each of which joins a reader of files or of the store to a writer."""
