"""What `pip install` gets."""

import configparser
import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
SOURCES = ["schemas/ric_schemas", "ric", "e2sim", "a1", "apps/ric_apps", "tools/riclab"]
PACKAGES = {Path(source).name for source in SOURCES}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site-packages")
    return folder / "site-packages"


def files_in(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in paths if "__pycache__" not in path.parts}


def test_it_installs_no_package_named_like_a_users_folder(installed):
    assert {entry.name for entry in installed.iterdir() if entry.suffix != ".dist-info"} == PACKAGES


@pytest.mark.parametrize("source", SOURCES)
def test_each_package_has_all_of_its_files_and_no_compiled_ones(installed, source):
    package = installed / Path(source).name
    generated = {path for path in files_in(ROOT / "schemas") if path.parts[0] in ("json", "golden")}
    assert files_in(package) == files_in(ROOT / source) | (generated if package.name == "ric_schemas" else set())
    assert (package / "py.typed").is_file()
    assert not any(package.rglob("__pycache__"))


def test_every_entry_point_is_in_it(installed):
    points = configparser.ConfigParser()
    points.read(installed.glob("*.dist-info/entry_points.txt"))
    assert "ahc" in points["riclab.apps"]
    for target in points["console_scripts"]["riclab"], *points["riclab.apps"].values():
        module = installed / target.partition(":")[0].replace(".", "/")
        assert module.is_dir() or module.with_suffix(".py").is_file()


def test_a_shipped_network_runs_from_it_without_torch_or_telemetry(installed, tmp_path):
    script = (
        "import os, sys, ric_apps; sys.modules['torch'] = sys.modules['onnx'] = None\n"
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'\n"
        "from ric.sdk.testing import Harness\n"
        "Harness('ml-assisted').close(); print(ric_apps.__file__, 'onnxruntime' in sys.modules)"
    )
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    own = {"PYTHONPATH": installed, "HOME": tmp_path, "XDG_CACHE_HOME": tmp_path, "PYTHONDONTWRITEBYTECODE": "1"}
    output = subprocess.check_output([sys.executable, "-P", "-c", script], env=inherited | own, text=True)
    assert output == f"{installed / 'ric_apps' / '__init__.py'} True\n"
    assert not any(tmp_path.iterdir()), "onnxruntime keeps a device id here when its telemetry is on"


def test_the_lock_file_meets_every_requirement():
    pins = (line.split("==") for line in (ROOT / "requirements.lock").read_text().splitlines())
    locked = {canonicalize_name(name): version for name, version in pins}
    for lines in PROJECT["dependencies"], *PROJECT["optional-dependencies"].values():
        for requirement in map(Requirement, lines):
            if requirement.name != "riclab":
                assert locked[canonicalize_name(requirement.name)] in requirement.specifier, requirement
