"""The SDL in Redis: a hash of values, a sorted set of their keys, and a stream of events. Scripts make it atomic."""

from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from ric.sdl.backend import FORMAT_VERSION, KEPT_EVENTS, TIMEOUT_S, Expect, Span, require_version
from ric_schemas.errors import InputError

_KEYS = [f"riclab:sdl:{name}" for name in ("values", "index", "events", "last-event", "version")]
_VALUES, _INDEX, _EVENTS, _LAST_EVENT, _VERSION = _KEYS

# A script's arguments cannot be nil, so one that may be absent is empty, or else "=" and its bytes.
_PRELUDE = """
local values, index, events, last_event, version = unpack(KEYS)

local function optional(argument)
    return argument ~= '' and argument:sub(2)
end

local function finish(event)
    redis.call('SETNX', version, format_version)
    if event then
        redis.call('XADD', events, 'MAXLEN', kept_events, redis.call('INCR', last_event), 'event', event)
    end
    return 1
end
"""

_WRITE = """
local key, value, conditional, expected = ARGV[1], optional(ARGV[2]), ARGV[3] == '1', optional(ARGV[4])
if conditional and redis.call('HGET', values, key) ~= expected then
    return 0
end
if value then
    redis.call('HSET', values, key, value)
    redis.call('ZADD', index, 0, key)
else
    redis.call('HDEL', values, key)
    redis.call('ZREM', index, key)
end
return finish(optional(ARGV[5]))
"""

_CLEAR = """
for _, key in ipairs(redis.call('ZRANGEBYLEX', index, ARGV[1], ARGV[2])) do
    redis.call('HDEL', values, key)
end
redis.call('ZREMRANGEBYLEX', index, ARGV[1], ARGV[2])
return finish(optional(ARGV[3]))
"""

_ITEMS = """
local items = {}
for position, key in ipairs(redis.call('ZRANGEBYLEX', index, ARGV[1], ARGV[2])) do
    items[position] = {key, redis.call('HGET', values, key)}
end
return items
"""


class RedisBackend:
    errors: type[Exception] = redis.RedisError

    def __init__(self, url: str, label: str) -> None:
        self._label = label
        try:
            # No retries: a write whose answer was lost may have happened, and must not happen twice.
            self._redis: Any = redis.Redis.from_url(
                url, socket_timeout=TIMEOUT_S, socket_connect_timeout=TIMEOUT_S, retry=Retry(NoBackoff(), 0)
            )
            # An unknown option shows only when a connection object is made.
            pool = self._redis.connection_pool
            pool.connection_class(**pool.connection_kwargs)
        except (ValueError, TypeError):
            # The library's own words may quote a part of the password.
            raise InputError(f"{label}: bad port or option in the Redis URL") from None
        constants = f"local kept_events, format_version = {KEPT_EVENTS}, {FORMAT_VERSION}"
        self._write, self._clear, self._items = (
            self._redis.register_script(constants + _PRELUDE + script) for script in (_WRITE, _CLEAR, _ITEMS)
        )

    def connect(self) -> None:
        if version := self._redis.get(_VERSION):
            require_version(self._label, int(version))

    def get(self, key: bytes) -> bytes | None:
        value: bytes | None = self._redis.hget(_VALUES, key)
        return value

    def keys(self, span: Span) -> list[bytes]:
        return list(self._redis.zrangebylex(_INDEX, *_bounds(span)))

    def items(self, span: Span) -> list[tuple[bytes, bytes]]:
        return [(key, value) for key, value in self._items(_KEYS, _bounds(span))]

    def count(self, span: Span) -> int:
        return int(self._redis.zlexcount(_INDEX, *_bounds(span)))

    def write(self, key: bytes, value: bytes | None, expect: Expect | None, event: bytes | None) -> bool:
        condition = (0, b"") if expect is None else (1, _optional(expect.value))
        return bool(self._write(_KEYS, [key, _optional(value), *condition, _optional(event)]))

    def clear(self, span: Span, event: bytes | None) -> None:
        self._clear(_KEYS, [*_bounds(span), _optional(event)])

    def last_event(self) -> int:
        return int(self._redis.get(_LAST_EVENT) or 0)

    def events_after(self, number: int) -> list[tuple[int, bytes]]:
        entries = self._redis.xrange(_EVENTS, number + 1)
        return [(int(entry_id.removesuffix(b"-0")), fields[b"event"]) for entry_id, fields in entries]

    def close(self) -> None:
        self._redis.close()


def _bounds(span: Span) -> tuple[bytes, bytes]:
    return b"[" + span.low, b"(" + span.high


def _optional(data: bytes | None) -> bytes:
    return b"" if data is None else b"=" + data
