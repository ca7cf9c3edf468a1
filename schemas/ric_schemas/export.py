"""Writes the JSON Schemas and golden frames: `python -m ric_schemas.export FOLDER`."""

import json
import sys
from pathlib import Path

from ric_schemas import a1
from ric_schemas.examples import EXAMPLES
from ric_schemas.message import encode_frame
from ric_schemas.model import Model

FOLDERS = ("json", "golden")


def generated_files() -> dict[str, bytes]:
    """By path within the folder."""
    models = {type(message.payload) for message in EXAMPLES.values() if isinstance(message.payload, Model)}
    files = {f"golden/{name}.msgpack": encode_frame([message]) for name, message in EXAMPLES.items()}
    for model in (*models, *a1.JsonPayload.__subclasses__()):
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}
        files[f"json/{model.__name__}.json"] = f"{json.dumps(schema, indent=1)}\n".encode()
    return files


def write(folder: Path) -> None:
    for name in FOLDERS:
        (folder / name).mkdir(parents=True, exist_ok=True)
    for path, content in generated_files().items():
        (folder / path).write_bytes(content)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
