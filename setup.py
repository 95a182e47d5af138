"""The repository's root is the package, a layout whose subpackages pyproject.toml cannot find by itself."""

from setuptools import find_packages, setup

setup(
    script_name="setup.py",  # keeps this file out of the wheel
    package_dir={"nightcast": "."},
    packages=["nightcast", *(f"nightcast.{name}" for name in find_packages())],
)
