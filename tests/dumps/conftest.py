import pytest

import texpack as tp


@pytest.fixture
def load(tmp_path):
    def load(name, contents, **options):
        (tmp_path / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return tp.load_dump(tmp_path / name, **options)

    return load
