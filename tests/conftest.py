import json
import signal

import pytest

from symdp.cli import main
from symdp.solver.contenders import Finished
from symdp.solver.ways import WAYS, Race

# A shell starts a background job with Ctrl-C ignored, and the tests of interrupts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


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


@pytest.fixture
def force(monkeypatch):
    """Call it with a way of solving, to settle every later race beforehand."""

    def settle(way):
        def finish(race, begin, budget=None, report=None):
            space = race.space(way)
            run = begin(space)
            run.run(report)
            return Finished(space, run, 1.0)

        monkeypatch.setattr(Race, "finish", finish)

    return settle


@pytest.fixture(params=WAYS)
def way(request, force):
    force(request.param)
    return request.param
