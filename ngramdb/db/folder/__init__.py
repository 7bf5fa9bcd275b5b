"""Writing a store in parts: drafts, cuts and the manifest."""
