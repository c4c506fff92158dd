"""Turns of phrase that mark the lines that matter. They are English; other chats are ranked by their words alone."""

from __future__ import annotations

import re

from townhall.runtime import keywords


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?:{'|'.join(phrases)})(?!\w)".replace("'", "['’]?"), re.IGNORECASE)


TOPIC = re.compile(r"(?:\[topic\]|#topic\b|(?:new |next )?topic:)\s*(\S.{1,100})", re.IGNORECASE)
ROBOT = re.compile(r"bot\w{0,2}$", re.IGNORECASE)
PASTED = re.compile(r"^\S{0,20} ?<[\w-]+> ")
FIGURE = re.compile(r"(?<![\w/=.#-])\d+(?:[.,]\d+)?(?:[a-zA-Z%]{0,2})(?![\w/])")
MEETING_ENDS = re.compile(r"#endmeeting", re.IGNORECASE)
QUESTION = re.compile(r"[?？؟]|^(?:how (?:do|can|to)|does any|is there|can any|can some)", re.IGNORECASE)
PROBLEM = _any_of(
    "problems?", "trouble", "(?:an|having|have|has) issues?", "errors?", "need help", "trying to", "can't", "cannot",
    "unable", "fail(?:s|ed|ing)?", "doesn't work", "not working", "won't", "broken", "crash(?:es|ed|ing)?",
    "i (?:need|want) to", "how (?:do i|can i|i can)", "any ?one knows?",
)  # fmt: skip
DECISION = _any_of(
    r"^\[agreed\]", "^#agreed", r"^\[vote\]", "^#vote", "^decision:", "decided",
    "we(?:'ve| have| just)* (?:agreed|voted|approved|chose)",
    "(?:is|was|are|and) (?:approved|cancell?ed|postponed|moved to)", "final result", "(?:let's|we'll) go with",
    "it's settled", "the plan is",
)  # fmt: skip
TASK = _any_of(
    r"^\[action\]", "^#action", "^(?:action|todo):", "i(?!l)'ll", "i will", "i can take",
    "(?<!how )(?:i'm|i am|we(?!r)'re|we are) going to",
    "deadline", "due by", "(?:everyone|everybody|all),? please", "(?:someone|somebody) (?:needs to|has to|should)",
)  # fmt: skip
SOLVED = _any_of(
    "(?<!if )(?:it|that|this) (?:works|worked|did it|did the trick|helped)",
    "(?:works|working) now", "now (?:it )?works",
    "fixed (?:it|now)", "(?:is|it's) fixed", "solved", "figured it out",
)  # fmt: skip
ADVICE = _any_of(
    "try", "you (?:can|could|should|need|have to|want)", "use", "run", "install", "check", "suggest", "recommend",
    "because", "make sure", "we should", "propose",
)  # fmt: skip

_SMALL_TALK = """
hi hello hey morning evening bye thanks thank thx ty please sorry welcome lol lmao haha hehe heh hmm hmmm ok okay yeah
yep yup nope sure cool nice great good fine well oh ah right really actually maybe probably guys folks everyone
everybody anyone anybody someone somebody something anything nothing everything thing stuff lot bit much many still now
even already always never sometimes often just like think know mean guess believe seem say said tell see look want need
get got getting go going gonna make made take give put let use using used try trying tried work working done way time
one two new help problem issue question idea back last next first else same sound happy able might may must since
without around though whats youre theres ill id pls u ur etc both each every any come keep find found ask today
"""
# German, Spanish, French, Portuguese and Russian, so that no topic is titled with an article.
_LITTLE_WORDS = """
der die das den dem ein eine einen und oder aber ist sind hat haben ich du wir ihr sie es nicht mit für von zu auf im
auch nur wie wo wenn dass noch schon ja nein mein dieses danke el la los las un una que de en por para con del al se lo
pero como muy si yo hay gracias le les des une et ou est sont je tu il nous vous pas ne pour dans sur avec ce qui mais
oui merci os um uma em na da não com eu você mas sim obrigado не на что как это то по но да нет мы вы он она из за все
"""
SMALL_TALK = frozenset(keywords(_SMALL_TALK + _LITTLE_WORDS))
