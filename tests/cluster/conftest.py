from tests.cluster.fixtures import postgres, url

__all__ = ["postgres", "url"]
