import json

import pytest

from symdp.cli import main


class CommandLine:
    """Runs `symdp` in this process. Calling it gives the exit status, stdout and stderr."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *arguments):
        self.capsys.readouterr()
        status = main(list(map(str, arguments)))
        return status, *self.capsys.readouterr()

    def out(self, *arguments):
        """What a command that must succeed prints."""
        status, out, err = self(*arguments)
        assert status == 0, err
        return out

    def json(self, *arguments):
        return json.loads(self.out(*arguments, "--json"))

    def refusal(self, *arguments, status=2):
        """The message of a command that must fail, and print no result."""
        found, out, err = self(*arguments)
        assert (found, out) == (status, ""), err
        return err


@pytest.fixture
def cli(capsys):
    return CommandLine(capsys)
