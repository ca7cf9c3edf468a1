from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("riclab", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("riclab")


@pytest.fixture(scope="session", autouse=True)
def _own_model_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RICLAB_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def shared():
    """Reference material and other people's data, which is kept beside the checkout and never in it."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the folder of reference data is not beside the checkout")
    return folder
