"""The frozen values, limits and errors that every other layer shares."""
