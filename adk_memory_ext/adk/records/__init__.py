"""Typed memories that code writes."""
