"""Moved."""

from .base import is_extended as is_extended
