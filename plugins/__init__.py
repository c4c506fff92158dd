"""The bundled plugins. Each module or package here is found by its name, and defines `plugin`."""
