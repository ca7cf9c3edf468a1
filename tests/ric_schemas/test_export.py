import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import msgpack
import pytest

from ric_schemas.examples import EXAMPLES
from ric_schemas.message import decode_frame, encode_payload

SCHEMAS = Path(__file__).parents[2] / "schemas"


def files_in(root):
    return {
        path.relative_to(root): path.read_bytes() for name in ("json", "golden") for path in (root / name).iterdir()
    }


def test_committed_schemas_and_golden_frames_are_current(tmp_path):
    subprocess.run([sys.executable, "-m", "ric_schemas.export", tmp_path], check=True)
    committed, generated = files_in(SCHEMAS), files_in(tmp_path)
    stale = [path for path in committed.keys() | generated.keys() if committed.get(path) != generated.get(path)]
    assert stale == [], "run `make schemas`"


@pytest.mark.parametrize("name", [name for name, message in EXAMPLES.items() if message.payload != b""])
def test_golden_frame_decodes_and_meets_its_json_schema(name):
    model = type(EXAMPLES[name].payload)
    (message,) = decode_frame((SCHEMAS / "golden" / f"{name}.msgpack").read_bytes())
    assert encode_payload(message.read(model)) == message.payload

    as_json = json.loads(json.dumps(msgpack.unpackb(message.payload), default=bytes.hex))
    jsonschema.validate(as_json, json.loads((SCHEMAS / "json" / f"{model.__name__}.json").read_text()))
