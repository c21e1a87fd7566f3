"""Compiling, threads, vectors, distances and trees."""
