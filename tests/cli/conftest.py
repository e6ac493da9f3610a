import json
from types import SimpleNamespace

import pytest

from adk_memory_ext.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs `adk-memory` in this process, in an empty folder. A failure must be expected, and be one line."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as exit:
            main([str(each) for each in arguments])
        out, err = capsys.readouterr()
        assert exit.value.code == status, err
        if status:
            assert err.count("Error: ") == 1
            assert "\n" not in err.partition("Error: ")[2].rstrip()
        return SimpleNamespace(out=out, err=err, json=json.loads(out) if "--json" in arguments else None)

    return run
