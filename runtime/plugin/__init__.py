"""How plugins are declared, loaded and called."""
