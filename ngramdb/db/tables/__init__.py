"""The schema, and the tables beside the trie: words, totals, history, sources and kept text."""
