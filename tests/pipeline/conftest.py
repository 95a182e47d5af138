import subprocess
import sys

import pytest
import yaml

import nightcast


class Project:
    """A study in a folder of its own, run through Prefect and real worker processes."""

    def __init__(self, folder, table):
        self.folder, self.table, self.csv, self.file = (
            folder,
            table,
            folder / "sales.csv",
            folder / "shop.yaml",
        )
        self.latest = folder / "artifacts" / "shop" / "latest"
        table.to_csv(self.csv, index=False)
        study = {"data": {"path": "sales*.csv", "target": "sales"}, "horizon": 7, "models": ["ridge"]}
        self.file.write_text(
            yaml.safe_dump(study | {"split": {"validation": "2021-08-01", "test": "2021-09-15"}})
        )

    def run(self, *overrides, **options):
        return nightcast.run(self.file, overrides=overrides, artifacts=self.folder / "artifacts", **options)

    def command(self, *arguments, python=(), **options):
        command = [sys.executable, *python, "-m", "nightcast", *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **options)

    @staticmethod
    def ran(record):
        """The reason for each step that was not cached."""
        return {step["name"]: step["reason"] for step in record["steps"] if step["status"] != "cached"}

    @classmethod
    def trained(cls, record):
        return {name for name in cls.ran(record) if name.startswith("train:")}


@pytest.fixture
def project(tmp_path, daily):
    return Project(tmp_path, daily())
