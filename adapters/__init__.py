"""One adapter for each platform, and the Markdown renderer that they share."""
