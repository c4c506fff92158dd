import asyncio
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from scripts.stored_release import CONFIG, FOLDER, MADE
from tests.cluster.fixtures import move_to_postgres
from townhall.bot.cli import build
from townhall.runtime.store.choice import URL


@pytest.fixture
def townhall(tmp_path, monkeypatch):
    (tmp_path / "townhall.toml").write_text('data_dir = "data"')
    monkeypatch.chdir(tmp_path)

    async def run(*words, url=""):
        result = await asyncio.to_thread(CliRunner().invoke, build(), words, env={URL: url})
        return result.exit_code, " ".join(result.output.split())

    return run


async def test_a_copied_bot_goes_on_where_it_was(chat, tmp_path, postgres, townhall):
    (tmp_path / "data").mkdir()
    shutil.copy(max(FOLDER.glob("*.db")), tmp_path / "data" / "townhall.db")
    url = postgres.new_database()
    status, said = await townhall("db", "copy", url=url)
    assert status == 0 and "every table's count matches" in said, said
    status, said = await townhall("db", "copy", url=url)
    assert status and "not empty" in said

    move_to_postgres(chat, url)
    await chat.start(config=CONFIG)
    await chat.advance(MADE - chat.runtime.clock.now() + timedelta(minutes=1))
    assert chat.visible(chat.channel("unsent")) == ["Written, but not sent."]
    assert chat.visible(chat.channel("unanswered")) == ["OK."]
    assert await chat.say(chat.ana, "my pets?", chat.dm(chat.ana)) == ["OK."]
    assert "Biscotti" in chat.model.last_prompt and "Crumble" in chat.model.last_prompt
    assert "Saturday" in (await chat.say(chat.mod, "/search picnic"))[0]


async def test_backup_points_to_pg_dump(townhall, tmp_path):
    status, said = await townhall("backup", "copy.db", url="postgresql://townhall:hunter22@/unused")
    assert status and "pg_dump" in said and "hunter22" not in said
    assert not (tmp_path / "copy.db").exists()


async def test_a_worker_needs_postgres(townhall):
    status, said = await townhall("worker")
    assert status and f"set {URL}" in said


def test_a_bot_on_sqlite_imports_nothing_of_a_cluster(tmp_path):
    script = """
import asyncio, pathlib, re, sys
import townhall.bot.serve
from townhall.bot.cli import build
from townhall.bot.testing.chat import Chat
async def main():
    await (chat := Chat(pathlib.Path("data"))).start()
    print(await chat.say(chat.ana, "@bot hello"))
    await chat.stop()
build(), asyncio.run(main())
print([name for name in sys.modules if re.search("psycopg|procrastinate|cluster|postgres", name)])
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split() == ["['OK.']", "[]"]
