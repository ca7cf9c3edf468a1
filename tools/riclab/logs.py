"""Sets up logging to standard error, for the command line and its processes."""

import json
import logging


class _JsonFormatter(logging.Formatter):
    """One object a line, with the keys of O-RAN SC's mdclog."""

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        return json.dumps(
            {"ts": round(1000 * record.created), "crit": record.levelname, "id": record.name, "msg": text}
        )


def configure_logging(level: str, once: bool = False, as_json: bool = False) -> None:
    """With `once`, there are no times, and a warning that every run of a study would repeat is shown one time."""
    handler = logging.StreamHandler()
    layout = "%(levelname)s %(name)s: %(message)s"
    plain = logging.Formatter(layout if once else f"%(asctime)s {layout}", "%H:%M:%S")
    handler.setFormatter(_JsonFormatter() if as_json else plain)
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
    # These narrate every connection and request, and the broker takes a client's death for an error.
    for library, quiet in ("httpx", "WARNING"), ("transitions", "ERROR"), ("mqtt", "ERROR"), ("amqtt", "CRITICAL"):
        logging.getLogger(library).setLevel("DEBUG" if level == "debug" and library == "httpx" else quiet)
