"""Columns and their roles, numbers, encoding and scaling."""
