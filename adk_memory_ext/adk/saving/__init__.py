"""Sends the turns of a run to memory."""
