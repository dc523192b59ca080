"""Runs npuc over a grid of machines and compile flags."""
