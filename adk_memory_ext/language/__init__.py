"""All that the package knows of human languages."""
