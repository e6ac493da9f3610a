"""The memory tools for assistants and editors, over the Model Context Protocol."""
