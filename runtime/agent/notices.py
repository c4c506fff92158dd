"""One short text for each way that a run can fail. The details go to the log."""

from __future__ import annotations

from townhall.runtime.i18n import fixed
from townhall.runtime.models.budget import OverBudget
from townhall.runtime.models.types import ModelError
from townhall.runtime.text import Fixed


def notice_for(error: BaseException) -> Fixed:
    match error:
        case OverBudget(holder="member"):
            return fixed("You've used up your allowance for now. Please try again later.")
        case OverBudget():
            return fixed("My budget is used up for now. Please try again later.")
        case ModelError(kind="overflow"):
            return fixed("This conversation is too long for me. Start afresh with /new.")
        case ModelError(kind="auth" | "billing" | "unknown_model" | "unavailable"):
            return fixed("I can't use my model. The bot's operator will find the cause in the log.")
        case TimeoutError() | ModelError(kind="timeout"):
            return fixed("That took too long, so I stopped. Please try again.")
        case ModelError(kind="rate_limit" | "overloaded" | "server"):
            return fixed("My model is not answering right now. Please try again in a minute.")
        case _:
            return fixed("Something went wrong on my side. Please try again.")
