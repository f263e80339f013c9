"""The user's key, and what hides the values of `env_kwargs`."""

import json
import sys
from unittest import mock

import pytest
from helpers import CORRIDOR
from written_runs import write_run

import acme_explore
from acme_explore.config.sources import read_file
from acme_explore.report.page import figures
from acme_explore.report.recorder import open_loggers
from acme_explore.runtime.configure import resolve
from acme_explore.utils import privacy

PASSWORD = "made-up-sesame"


@pytest.fixture
def key_file(tmp_path, monkeypatch):
    monkeypatch.setenv("ACME_EXPLORE_SECRETS", str(tmp_path / "secrets"))
    return tmp_path / "secrets/key"


def test_the_key_is_made_once_and_only_its_user_can_read_what_is_stored(key_file):
    key, stored = privacy.user_key(), privacy.write_private(PASSWORD)
    assert len(key) == 32 and privacy.user_key() == key and stored.read_text() == PASSWORD
    paths = key_file, stored, key_file.parent, stored.parent
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o600, 0o600, 0o700, 0o700]


@pytest.mark.parametrize(
    ("text", "mode", "message"),
    [("ab" * 32, 0o644, "chmod 600"), ("sesame", 0o600, "holds no key"), ("", 0o600, "no key")],
)
def test_a_key_that_others_can_read_or_guess_is_refused(key_file, text, mode, message):
    key_file.parent.mkdir()
    key_file.write_text(text)
    key_file.chmod(mode)
    with pytest.raises(acme_explore.InputError, match=message):
        privacy.user_key()


def test_values_are_hidden_however_a_message_quotes_them():
    arguments = {"login": {"words": ['s\\"é\n!']}, "pin": 90210, "joints": 7, "gripper": True}
    expected = "{'login': {'words': ['(hidden)']}, 'pin': (hidden), 'joints': 7, 'gripper': True}"
    assert privacy.scrubbed(repr(arguments), arguments) == expected
    assert privacy.scrubbed(json.dumps(arguments), arguments).count("(hidden)") == 2


def test_a_report_tells_runs_apart_without_their_values(tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "health", lambda *_: figures.Figure((1, 1)))
    for name, password in ("a", PASSWORD), ("b", "made-up-other"):
        failure = {"status": "failed", "error": f"Node 'actor_0' failed.\nBad login {password}"}
        run = write_run(tmp_path / "runs" / name, [], failure, env_kwargs={"password": password})
        (run / "logs/actor_0.log").write_text(f"Dialling with {password}\n")
    page = acme_explore.write_report(tmp_path / "runs", out=tmp_path / "r.html")["page"]
    text = page.read_text("utf-8")
    assert "made-up" not in text and "Bad login (hidden)" in text and "with (hidden)" in text
    assert all(words in text for words in ("password", "(hidden 1)", "(hidden 2)"))


def test_weights_and_biases_gets_neither_the_values_nor_the_command_line(tmp_path, monkeypatch):
    wandb = mock.Mock(Settings=dict)
    wandb.init.return_value.id = "1"
    monkeypatch.setitem(sys.modules, "wandb", wandb)
    settings = {"wandb_project": "p", "env_kwargs": {"password": PASSWORD}}
    open_loggers(resolve(read_file(CORRIDOR), settings), tmp_path, 0)
    sent = wandb.init.call_args.kwargs
    assert sent["config"]["env_kwargs"] == {"password": "(hidden)"} and PASSWORD not in str(sent)
    assert sent["settings"]["x_disable_meta"]
