"""How a memory is written, replaced and destroyed."""
