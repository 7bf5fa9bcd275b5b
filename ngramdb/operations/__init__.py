"""Each job of a store, as its list of stages."""
