"""Read-only REST views of a running RIC."""

from ric.web.routes import create_app

__all__ = ["create_app"]
