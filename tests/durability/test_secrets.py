import json
from urllib.parse import quote

import pytest

from townhall.runtime.secrets import Secrets

ODD = 'a+b/c="d",e:f'


@pytest.mark.parametrize("shown", [ODD, quote(ODD, safe=""), json.dumps(ODD)[1:-1]])
def test_a_secret_is_masked_however_it_is_spelled(shown):
    assert Secrets({"SOME_PASSWORD": ODD}).redact(f"<{shown}>") == "<[secret]>"


@pytest.mark.parametrize("name", ["TOWNHALL_DATABASE_URL", "ANTHROPIC_BASE_URL", "HTTPS_PROXY"])
def test_the_password_of_an_address_is_masked_by_itself(name):
    secrets = Secrets({name: "scheme://ana:hunter%402000@host:1/path"})
    assert secrets.redact("ana hunter%402000 hunter@2000 host") == "ana [secret] [secret] host"
