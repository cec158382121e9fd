import pytest

from texpack.cli import main


@pytest.fixture
def texpack(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def texpack(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, "".join(capsys.readouterr())

    return texpack
