import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = sorted(path.parent.name for path in ROOT.glob("*/__init__.py"))
ROOT_FILES = ["__init__.py", "__main__.py", "py.typed"]

needs_checkout = pytest.mark.skipif(not (ROOT / ".typing").exists(), reason="an sdist holds no links")


def files_in(*folders):
    found = [
        path.relative_to(ROOT) for folder in folders for path in (ROOT / folder).rglob("*") if path.is_file()
    ]
    return {str(path) for path in found if {"__pycache__", "artifacts"}.isdisjoint(path.parts)}


def sources():
    return [Path(name) for name in [*files_in(*PACKAGES), *ROOT_FILES]]


@pytest.fixture
def checkout(tmp_path):
    """A copy of the repository under a name that Python cannot import."""
    unwanted = shutil.ignore_patterns(".venv", ".git", ".*_cache", "artifacts", "build", "dist", "*.egg-info")
    return shutil.copytree(ROOT, tmp_path / "my check-out", symlinks=True, ignore=unwanted)


@pytest.mark.slow
def test_the_sdist_is_complete_and_builds_a_wheel_of_every_source_file(checkout, tmp_path):
    (checkout / "store/added").mkdir()
    (checkout / "store/added/__init__.py").touch()
    # With no option, `build` makes the sdist, and then the wheel from it.
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, checkout], check=True, cwd=tmp_path)

    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert files_in("tests", "docs", "examples", "benchmarks") <= names
    assert {"constraints.txt", "Makefile", "prefect.yaml", "prefect.toml", "CHANGELOG.md"} <= names

    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert names == {f"nightcast/{path}" for path in [*sources(), "store/added/__init__.py"]}


@needs_checkout
def test_every_package_has_a_link_for_type_checkers():
    linked = {link.resolve() for link in (ROOT / ".typing/nightcast").iterdir()}
    assert linked == {(ROOT / name).resolve() for name in [*PACKAGES, *ROOT_FILES]}, "see .typing/README.md"


@needs_checkout
@pytest.mark.slow
@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_a_type_checker_catches_a_wrong_call_across_modules(checkout, checker):
    with (checkout / "store/locks.py").open("a") as file:
        file.write("\nfrom nightcast.store.files import digest_file\n\ndigest_file(42)\n")
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env["PYRIGHT_PYTHON_IGNORE_WARNINGS"] = "1"  # or it asks the network for a newer version
    command = [Path(sys.executable).with_name(checker), "store/locks.py"]
    output = subprocess.run(command, cwd=checkout, env=env, capture_output=True, text=True).stdout
    errors = [line for line in output.splitlines() if " error: " in line]
    assert errors and all("digest_file" in error and "Path" in error for error in errors), output


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["x86_64-manylinux_2_28", "aarch64-apple-darwin"])
def test_the_constraints_resolve_on_the_newest_python(platform):
    resolve = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--all-extras", "--quiet"]
    target = ["--python-version", "3.14", "--python-platform", platform, "-c", "constraints.txt"]
    done = subprocess.run([*resolve, *target], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
