"""Complete the items, and withhold those that do not add up."""
