import shlex

import pytest

from regzoo.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        found = main(shlex.split(command))
        output = capsys.readouterr()
        assert found == status, output.err
        return output

    return run
