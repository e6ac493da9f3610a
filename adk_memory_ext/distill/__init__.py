"""From turns to facts, preferences and summaries."""
