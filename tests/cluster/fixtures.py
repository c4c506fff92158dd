"""PostgreSQL for tests. As a pytest plugin, `-p tests.cluster.fixtures` puts every test's `chat` on it."""

import inspect

import pytest

from tests.cluster.server import MISSING, programs, running_server
from townhall.runtime.store.choice import URL


@pytest.fixture(scope="session")
def postgres():
    if not programs():
        pytest.skip(MISSING)
    with running_server() as server:
        yield server


@pytest.fixture
def url(postgres):
    """Of a new, empty database."""
    return postgres.new_database()


def move_to_postgres(chat, url):
    start = chat.start
    chat.start = lambda *plugins, env=None, **how: start(*plugins, env={URL: url, **(env or {})}, **how)


@pytest.fixture(autouse=True)
def chat_on_postgres(request):
    if "chat" in request.fixturenames:
        move_to_postgres(request.getfixturevalue("chat"), request.getfixturevalue("url"))


def pytest_collection_modifyitems(items):
    """Leave out the tests that have no `chat`, and those that open SQLite's file."""
    items[:] = [item for item in items if "chat" in item.fixturenames and "db.path" not in inspect.getsource(item.obj)]
