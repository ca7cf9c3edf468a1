"""Errors as problem+json, and their place in the OpenAPI document."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from a1.errors import A1Error, Conflict, Full, Invalid, NotFound, Unavailable
from ric.transport.http import PROBLEM_JSON, problem

OSC_PREFIX = "/a1-p"

_STATUSES = {Invalid: 400, NotFound: 404, Conflict: 409, Unavailable: 503, Full: 507}
_OSC_STATUSES = _STATUSES | {Conflict: 400, Full: 503}
_PROBLEM = {
    "type": "object",
    "properties": {"title": {"type": "string"}, "status": {"type": "integer"}, "detail": {"type": "string"}},
}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """An operation's error responses. The default covers the server's guard, and displaces FastAPI's 422."""
    descriptions: dict[int | str, str] = {status: HTTPStatus(status).phrase for status in statuses}
    descriptions["default"] = "Refused for its token (401), origin (403) or size (413)"
    content = {PROBLEM_JSON: {"schema": _PROBLEM}}
    return {status: {"description": text, "content": content} for status, text in descriptions.items()}


def answer_errors_as_problems(app: FastAPI) -> None:
    @app.exception_handler(A1Error)
    async def refused(request: Request, error: A1Error) -> Response:
        statuses = _OSC_STATUSES if request.scope["path"].startswith(OSC_PREFIX) else _STATUSES
        return _response(statuses[type(error)], str(error))

    @app.exception_handler(HTTPException)
    async def misdirected(request: Request, error: HTTPException) -> Response:
        response = _response(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    async def bad_type_id(request: Request, error: RequestValidationError) -> Response:
        """The one parameter that FastAPI checks. No type has such an id, and none can be given it."""
        creating = request.method == "PUT" and len(request.path_params) == 1
        return _response(400 if creating else 404, f"policy_type_id: {error.errors()[0]['msg']}")


def _response(status: int, detail: str) -> Response:
    return Response(problem(status, detail), status, media_type=PROBLEM_JSON)
