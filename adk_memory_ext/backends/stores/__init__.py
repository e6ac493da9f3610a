"""Stores hold the truth and decide nothing."""
