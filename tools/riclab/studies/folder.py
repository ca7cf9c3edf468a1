"""A study's folder: the saved runs, and the files that are written from them."""

from collections.abc import Sequence
from pathlib import Path

from ric_schemas.errors import InputError
from riclab.outputs import output_file
from riclab.results import Comparison
from riclab.studies import manifest, store
from riclab.studies.design import Cell, Design

OUTPUTS = (manifest.FILE_NAME, "comparison.json", "runs.parquet", "runs.csv", "report.html", "figures")


def claim_folder(folder: Path) -> None:
    """Only a folder that already holds a study has its files replaced."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out {folder}: {error.strerror}") from None
    for name in () if (folder / store.FILE_NAME).exists() else OUTPUTS:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists, and is not from a study; choose another --out")


def write_outputs(folder: Path, design: Design, cells: Sequence[Cell], comparison: Comparison) -> None:
    description = manifest.Manifest.of(design, cells, comparison, folder)
    for name, model in (manifest.FILE_NAME, description), ("comparison.json", comparison):
        with output_file(folder / name, overwrite=True) as draft:
            draft.write_text(model.model_dump_json(indent=1 if model is description else None), encoding="utf-8")

    from riclab.report.frames import write_runs
    from riclab.report.page import write_page

    write_runs(comparison, folder)
    write_page(folder, comparison, cells, description)
