"""What someone who is watching is told."""

import sys

import pytest

from regzoo.inference.mcmc.run import Progress


@pytest.mark.parametrize(("watched", "wanted"), [(True, True), (True, False), (False, True)])
def test_compiling_is_announced_once_and_then_wiped(watched, wanted, capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: watched)
    progress = Progress(wanted)
    progress.compiling()
    progress.compiling()
    progress.close()
    notice = "Compiling the sampler. Later runs will skip this."
    assert capsys.readouterr().err == (f"\r{notice}\r{' ' * len(notice)}\r" if watched and wanted else "")
