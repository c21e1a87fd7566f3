"""Rating a portfolio: the reference model, what-if, expected loss and the watch list."""
