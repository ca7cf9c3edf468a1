import json

import numpy as np
import pytest

from ric.sdk.loading import AppSpec, configure
from ric_schemas.errors import AppError, InputError

APP = """
from ric.sdk import XApp

class Mine(XApp):
    class Controls(XApp.Controls):
        a: int = 1
        b: int = 1
        c: int = 1
"""


def write(folder, name, text):
    (folder / name).write_text(text)
    return str(folder / name)


def test_given_controls_beat_the_descriptors_and_those_the_defaults(tmp_path):
    ports = [{"name": "rmr-data", "rxMessages": ["TS_UE_LIST", "MINE"], "mtypes": [{"name": "MINE", "id": 40000}]}]
    descriptor = {"xapp_name": "named", "priority": 4, "containers": [], "controls": {"b": 2, "c": 2}}
    write(tmp_path, "config-file.json", json.dumps(descriptor | {"messaging": {"ports": ports}}))
    app = configure(AppSpec(write(tmp_path, "mine.py", APP), {"c": "3"}))
    assert (app.name, app.priority, dict(app.controls)) == ("named", 4, {"a": 1, "b": 2, "c": 3})
    assert app.receives == (30000, 40000)


def test_a_descriptor_named_for_another_file_does_not_apply(tmp_path):
    write(tmp_path, "config-file.json", json.dumps({"name": "first-app", "controls": {"a": 9}}))
    first, second = write(tmp_path, "first_app.py", APP), write(tmp_path, "second.py", APP)
    assert [configure(AppSpec(file)).controls.a for file in (first, second)] == [9, 1]


def test_a_path_and_numpy_values_become_what_json_can_carry(tmp_path):
    spec = AppSpec(tmp_path / "mine.py", {"a": np.int64(2), "b": {np.int64(7): np.arange(2)}})
    assert spec.source == str(tmp_path / "mine.py")
    assert json.dumps(spec.controls) == '{"a": 2, "b": {"7": [0, 1]}}'


def test_no_state_survives_from_one_load_to_the_next(tmp_path):
    write(tmp_path, "tally_of_loads.py", "loads = []")
    file = write(tmp_path, "mine.py", f"from tally_of_loads import loads\n{APP}\nloads.append(1)\nMine.loads = loads")
    assert [configure(AppSpec(file)).cls.loads for _ in range(2)] == [[1], [1]]


def test_apps_in_different_folders_each_get_their_own_modules(tmp_path):
    for name in "first", "second", "first":
        (tmp_path / name).mkdir(exist_ok=True)
        write(tmp_path / name, "tuning.py", f"WHOSE = {name!r}")
        file = write(tmp_path / name, "mine.py", f"import tuning\n{APP}\nMine.whose = tuning.WHOSE")
        assert configure(AppSpec(file)).cls.whose == name


def test_one_of_several_classes_can_be_chosen(tmp_path):
    file = write(tmp_path, "two.py", f"{APP}\nclass Other(XApp): pass")
    with pytest.raises(InputError, match=r"several apps \(Mine, Other\)"):
        configure(AppSpec(file))
    assert configure(AppSpec(f"{file}::Other")).name == "Other"


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        ("x = 1", InputError, "defines no class"),
        ("def (", InputError, "line 1"),
        ("\nimport not_installed", AppError, r'(?s)mine.py", line 2.*not_installed'),
        ("from ric.sdk import RApp\nclass Fast(RApp): period_s = 0.1", InputError, "period_s"),
        (f"{APP}    priority = 'high'", InputError, "priority must be of type int"),
        (f"{APP}    companions = (XApp)", InputError, "companions must be a tuple"),
        (f"{APP}        d: 'flaot' = 1", InputError, "'flaot' is not defined"),
    ],
)
def test_a_file_that_is_no_app_says_why(tmp_path, text, error, words):
    with pytest.raises(error, match=words):
        configure(AppSpec(write(tmp_path, "mine.py", text)))
