"""townhall agent"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from townhall.bot.cli.common import ConfigFile, launch

if TYPE_CHECKING:
    from townhall.bot.embedding import Answer, Question
    from townhall.runtime.config import Config
    from townhall.runtime.secrets import Secrets

_EVERY_INTERFACE = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


def register(cli: typer.Typer) -> None:
    @cli.command()
    def agent(
        text: Annotated[str, typer.Argument(help="What to ask; - reads it from standard input.")],
        session: Annotated[str | None, typer.Option(metavar="NAME", help="A conversation to go on with.")] = None,
        as_json: Annotated[bool, typer.Option("--json", help="Print text, model, usage and the rest as JSON.")] = False,
        model: Annotated[str, typer.Option(help="A role under [models], or a provider/id.")] = "",
        thinking: Annotated[str | None, typer.Option(metavar="LEVEL", help="The session keeps it.")] = None,
        verbosity: Annotated[str | None, typer.Option(metavar="LEVEL", help="off, on or full.")] = None,
        timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="Give up after this long.")] = None,
        to: Annotated[str | None, typer.Option(metavar="PLACE", help="Answer in platform/space/channel.")] = None,
        config: ConfigFile = None,
    ) -> None:
        """Run one turn and print the answer. The exit status is 1 if it fails."""
        from pydantic import ValidationError

        from townhall.adapters.markdown import printable
        from townhall.bot.embedding import LONGEST_TEXT, Question
        from townhall.runtime.section import explain

        fields = {"session": session, "model": model, "thinking": thinking, "verbosity": verbosity, "to": to}
        try:
            asked = sys.stdin.read(LONGEST_TEXT + 1) if text == "-" else text
            question = Question.model_validate({"text": asked, "timeout": timeout, **fields})
        except ValidationError as error:
            raise typer.BadParameter(explain(error)) from None
        except UnicodeDecodeError:
            raise typer.BadParameter("standard input is not text") from None
        answer = launch(config, lambda settings, secrets: ask(settings, secrets, question))
        if as_json:
            typer.echo(answer.model_dump_json())
        else:
            for note in answer.notes:
                typer.echo(printable(note), err=True)
            if answer.text or answer.error:
                typer.echo(printable(answer.text or f"The run ended: {answer.error}."), err=bool(answer.error))
        raise typer.Exit(1 if answer.error else 0)


async def ask(config: Config, secrets: Secrets, question: Question) -> Answer:
    """In this process, or through the bot that holds the data folder."""
    from townhall.bot.app import App
    from townhall.bot.embedding import Townhall
    from townhall.bot.local_notice import prepare_chat_model
    from townhall.runtime.errors import DataFolderBusy, SetupError, UserError

    app = App(config, secrets)
    try:
        async with app.running():
            if not (question.model or question.to):
                await prepare_chat_model(app.runtime)
            return await Townhall(app.runtime).ask(**dict(question))
    except UserError as error:
        raise SetupError(error.text) from None
    except DataFolderBusy as busy:
        if not (config.http.listen and (token := secrets.get("TOWNHALL_HTTP_TOKEN"))):
            raise SetupError(
                f"{busy} To ask through it instead, set listen under [http] and TOWNHALL_HTTP_TOKEN, and restart it."
            ) from None
    return await _ask_the_running_bot(config.http.listen, token, question)


async def _ask_the_running_bot(listen: str, token: str, question: Question) -> Answer:
    import asyncio

    import aiohttp

    from townhall.bot.embedding import Answer
    from townhall.runtime.errors import SetupError

    host, _, port = listen.rpartition(":")
    url = f"http://{_EVERY_INTERFACE.get(host, host)}:{port}"
    headers, patience = {"Authorization": f"Bearer {token}"}, aiohttp.ClientTimeout(total=60)
    async with aiohttp.ClientSession(headers=headers, timeout=patience) as http:

        async def call(method: str, path: str, body: object = None) -> Any:
            try:
                async with http.request(method, f"{url}/v1/runs{path}", json=body, allow_redirects=False) as response:
                    reply = await response.json()
            except (aiohttp.ClientError, TimeoutError, ValueError) as error:
                raise SetupError(
                    f"Another Townhall is using the data folder, but its gateway at {url} does not answer: {error}"
                ) from None
            if not response.ok:
                raise SetupError(f"The running bot refused: {reply.get('error', response.reason)}")
            return reply

        run = (await call("POST", "", question.model_dump(mode="json")))["id"]
        try:
            while (reply := await call("GET", f"/{run}"))["status"] == "timeout":
                pass
        except asyncio.CancelledError:  # Ctrl-C stops the run too
            await call("POST", f"/{run}/abort")
            raise
    return Answer.model_validate(reply)
