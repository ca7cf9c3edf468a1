"""Sets up logging to standard error, for the command line and its processes."""

import logging


def configure_logging(level: str, once: bool = False) -> None:
    """With `once`, a warning that every run of a study would repeat is shown one time."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(levelname)s %(name)s: %(message)s"))
    shown: set[tuple[str, str]] = set()

    def is_new(record: logging.LogRecord) -> bool:
        key = record.name, record.getMessage()
        new = key not in shown
        if record.levelno == logging.WARNING and len(shown) < 10_000:
            shown.add(key)
        return new

    if once:
        handler.addFilter(is_new)
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
