import pickle

import numpy as np
import pytest

import texpack as tp
from texpack.cli import main


@pytest.mark.parametrize(
    ("call", "option", "hint"),
    [
        (lambda: tp.plan((40, 40), max_texture_size=16), "max_texture_size", "Raise max_texture_size to at"),
        (lambda: tp.plan((2,), width=0), "width", ""),
        (lambda: tp.plan((2,), storage="complex64"), "storage", "Use one of float32"),
        (lambda: tp.layout("pakced"), "layout", "`texpack layouts` lists"),
    ],
)
def test_the_hint_and_the_option_are_fields(call, option, hint):
    with pytest.raises(tp.TexpackError) as raised:
        call()
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert error.option == option
        assert hint in error.hint
        assert str(error) == error.args[0] == f"{error.problem} {error.hint}".strip()


def test_a_readers_error_names_the_flag_of_its_own_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savez("two --key.npz", a=np.ones(4), b=np.ones(4))
    np.save("one.npy", np.ones(8))
    with pytest.raises(tp.TexpackError) as raised:
        tp.load_dump("two --key.npz")
    assert (raised.value.option, raised.value.hint) == ("key", "Choose one with key= (--key).")
    assert main(["check", "one.npy", "two --key.npz"]) == 2
    assert (
        "two --key.npz holds several arrays ('a', 'b'). Choose one with key= (--tensor-key)"
        in capsys.readouterr().err
    )
