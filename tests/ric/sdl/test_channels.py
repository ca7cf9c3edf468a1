import pytest

from ric.sdl import open_sdl
from ric_schemas.errors import InputError


def listen(sdl, *channels):
    heard = []
    for channel in channels:
        sdl.subscribe_channel("ns", lambda *call: heard.append(call), channel)
    return heard


def publish(sdl, channel, event):
    sdl.set_and_publish("ns", channel, event, "key", event)


def test_every_subscriber_gets_its_events_once_and_in_order(sdl, other):
    both, one = listen(other, "a", "b"), listen(sdl, "b")
    for channel, event in [("b", "1"), ("a", "2"), ("c", "3"), ("b", "4,5___6")]:
        publish(sdl, channel, event)
    sdl.set_and_publish("elsewhere", "a", "7", "key", 0)
    assert both == []

    assert other.handle_events() == sdl.handle_events() == ("b", ["4,5___6"])
    assert other.handle_events() is None
    assert both == [("b", ["1"]), ("a", ["2"]), ("b", ["4,5___6"])]
    assert one == [("b", ["1"]), ("b", ["4,5___6"])]


def test_only_events_during_a_subscription_arrive(sdl, other):
    first = listen(other, "a")
    publish(sdl, "b", "too early")
    second = listen(other, "b")
    publish(sdl, "b", "in time")
    publish(sdl, "a", "unsubscribed")
    other.unsubscribe_channel("ns", "a")
    other.handle_events()
    assert (first, second) == ([], [("b", ["in time"])])


def test_what_a_callback_publishes_waits_for_the_next_call(sdl):
    sdl.subscribe_channel("ns", lambda channel, events: publish(sdl, channel, events[0] + "!"), "a")
    publish(sdl, "a", "go")
    assert [sdl.handle_events(), sdl.handle_events()] == [("a", ["go"]), ("a", ["go!"])]


def test_a_callback_that_raises_loses_no_later_event(sdl):
    sdl.subscribe_channel("ns", lambda channel, events: int(events[0]), "a")
    publish(sdl, "a", "no number")
    publish(sdl, "a", "2")
    with pytest.raises(ValueError, match="no number"):
        sdl.handle_events()
    assert sdl.handle_events() == ("a", ["2"])


def test_old_events_expire_and_the_loss_is_reported(sdl, other, location, monkeypatch, caplog):
    if location and location.startswith("redis"):
        monkeypatch.setattr("ric.sdl.redis_backend.KEPT_EVENTS", 3)
    monkeypatch.setattr("ric.sdl.sqlite_backend.KEPT_EVENTS", 3)
    heard = listen(other, "a")
    for event in "12345":
        publish(sdl, "a", event)
    other.handle_events()
    assert heard == [("a", ["3"]), ("a", ["4"]), ("a", ["5"])]
    assert "2 SDL events" in caplog.text


def test_starting_the_listener_calls_the_handles_own_hook():
    sdl, started = open_sdl(None), []
    sdl.on_listen = lambda: started.append(True)
    sdl.view().start_event_listener()
    sdl.start_event_listener()
    assert started == [True]


def test_an_async_callback_is_refused_since_nothing_would_await_it():
    async def callback(channel, events): ...

    with pytest.raises(InputError, match="plain function"):
        open_sdl(None).subscribe_channel("ns", callback, "a")
