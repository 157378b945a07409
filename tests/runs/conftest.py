import shutil
from pathlib import Path

import pytest


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """Puts a user's file `mine.py` in the working folder. Importing it makes a file `imported`."""
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copy(Path(__file__).with_name("outside.py"), "mine.py"))
