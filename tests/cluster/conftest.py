import pytest

from tests.cluster.fixtures import postgres, url
from tests.cluster.town import Town

__all__ = ["postgres", "url"]


@pytest.fixture
async def town(tmp_path, url, monkeypatch):
    town = Town(tmp_path, url, monkeypatch)
    yield town
    await town.stop()
