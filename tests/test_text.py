import unicodedata

import pytest

from townhall.runtime import NOWHERE, Member, Message


@pytest.mark.parametrize("text", ["Café à São Paulo", "Tiếng Việt", "한국어 회의", "がんばって"])
def test_decomposed_text_reads_as_the_composed(text):
    typed = unicodedata.normalize("NFD", text)
    message = Message(NOWHERE, "1", Member("test", "1", typed), typed)
    assert message.text == message.author.name == text
