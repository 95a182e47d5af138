import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [path.parent.name for path in ROOT.glob("*/__init__.py")]


def sources():
    files = [path for folder in LAYERS for path in (ROOT / folder).rglob("*") if path.is_file()]
    return [
        path.relative_to(ROOT) for path in [*files, *ROOT.glob("*.py")] if "__pycache__" not in path.parts
    ]


@pytest.mark.slow
def test_the_wheel_holds_every_source_file_under_one_name(tmp_path):
    copy = shutil.copytree(
        ROOT, tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "artifacts", "build", "*.egg-info")
    )
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, copy], check=True, cwd=tmp_path
    )
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {name for name in names if ".dist-info/" not in name} == {
        f"nightcast/{path}" for path in sources()
    }
