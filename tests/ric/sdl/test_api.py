from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from ric.sdl import SdlError

AWKWARD = ["", "%", "_", "*", "?", "[a]", "a", "A", "a\0b", "ab", "{a},b", "a}", "\\", "'", "é", "\uffff", "\U0010ffff"]


def test_names_are_text_and_never_patterns(sdl):
    for ns in AWKWARD:
        for key in AWKWARD:
            sdl.set(ns, key, [ns, key])
    for ns in AWKWARD:
        for prefix in AWKWARD:
            keys = sorted(key for key in AWKWARD if key.startswith(prefix))
            assert sdl.find_keys(ns, prefix) == keys
            assert list(sdl.find_and_get(ns, prefix).items()) == [(key, [ns, key]) for key in keys]


def test_an_empty_value_is_not_an_absent_one(sdl):
    assert not sdl.set_if("ns", "key", b"", b"new", usemsgpack=False)
    sdl.set("ns", "key", b"", usemsgpack=False)
    assert sdl.get("ns", "key", usemsgpack=False) == b""
    assert not sdl.set_if_not_exists("ns", "key", 1)
    assert sdl.delete_if("ns", "key", b"", usemsgpack=False)


def test_members_are_a_set_in_a_fixed_order(sdl):
    for member in ["c", (1, 2), 300, "a", 7, "b"]:
        sdl.add_member("ns", "group", member)
    members = sdl.get_members("ns", "group")
    assert members == {7, (1, 2), "a", "b", "c", 300}
    # By their first bytes in msgpack: 07, 92, a1, cd.
    assert list(members) == [7, (1, 2), "a", "b", "c", 300]
    assert [members.pop(), members.pop(), members.pop()] == [7, (1, 2), "a"]


def test_a_handle_works_on_other_threads(sdl):
    sdl.set("ns", "first", 0)
    with ThreadPoolExecutor(4) as threads:
        won = list(threads.map(lambda n: sdl.set_if_not_exists("ns", f"key{n // 4}", n), range(200)))
    assert sum(won) == 50


def test_only_the_first_handle_releases_the_store(sdl):
    view = sdl.view()
    view.set("ns", "key", 1)
    view.close()
    assert sdl.get("ns", "key") == 1
    assert sdl.healthcheck()
    sdl.close()
    assert not sdl.healthcheck()
    with pytest.raises(SdlError, match="closed"):
        sdl.get("ns", "key")


def test_it_behaves_as_dicts_do(sdl, other):
    spaces = ["a", "ak"]
    namespaces = st.sampled_from(spaces)
    names = st.sampled_from(["", "k", "k*"])
    values = st.sampled_from([None, 0, "", b"\xff", {1: [2.5]}])
    members = st.sampled_from([0, -1, -2, "k", b"\xff"])
    publish = st.booleans()

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.values, self.members, self.published, self.heard = {}, set(), [], []
            self.listener = other.view()
            for ns in spaces:
                sdl.remove_all_and_publish(ns, "channel", "before subscribing")
                self.listener.subscribe_channel(ns, lambda _, events, ns=ns: self.heard.append((ns, *events)), "c")

        def call(self, plain, publish, happens, ns, *arguments):
            if not publish:
                return getattr(sdl, plain)(ns, *arguments)
            event = str(len(self.published))
            self.published += [(ns, event)] * happens
            return getattr(sdl, plain.replace("delete", "remove") + "_and_publish")(ns, "c", event, *arguments)

        @rule(ns=namespaces, key=names, value=values, publish=publish)
        def set(self, ns, key, value, publish):
            assert self.call("set", publish, True, ns, key, value) is None
            self.values[ns, key] = value

        @rule(ns=namespaces, key=names, old=values, new=values, publish=publish)
        def set_if(self, ns, key, old, new, publish):
            holds = self.values.get((ns, key), ...) == old
            assert self.call("set_if", publish, holds, ns, key, old, new) is holds
            if holds:
                self.values[ns, key] = new

        @rule(ns=namespaces, key=names, value=values, publish=publish)
        def set_if_not_exists(self, ns, key, value, publish):
            absent = (ns, key) not in self.values
            assert self.call("set_if_not_exists", publish, absent, ns, key, value) is absent
            self.values.setdefault((ns, key), value)

        @rule(ns=namespaces, key=names, publish=publish)
        def delete(self, ns, key, publish):
            assert self.call("delete", publish, True, ns, key) is None
            self.values.pop((ns, key), None)

        @rule(ns=namespaces, key=names, value=values, publish=publish)
        def delete_if(self, ns, key, value, publish):
            holds = self.values.get((ns, key), ...) == value
            assert self.call("delete_if", publish, holds, ns, key, value) is holds
            if holds:
                del self.values[ns, key]

        @rule(ns=namespaces)
        def remove_all(self, ns):
            self.call("remove_all", True, True, ns)
            self.values = {place: value for place, value in self.values.items() if place[0] != ns}
            self.members = {entry for entry in self.members if entry[0] != ns}

        @rule(ns=namespaces, group=names, member=members)
        def add_member(self, ns, group, member):
            sdl.add_member(ns, group, member)
            self.members.add((ns, group, member))

        @rule(ns=namespaces, group=names, member=members)
        def remove_member(self, ns, group, member):
            assert other.is_member(ns, group, member) is ((ns, group, member) in self.members)
            sdl.remove_member(ns, group, member)
            self.members.discard((ns, group, member))

        @rule(ns=namespaces, group=names)
        def remove_group(self, ns, group):
            sdl.remove_group(ns, group)
            self.members = {entry for entry in self.members if entry[:2] != (ns, group)}

        @rule()
        def handle_events(self):
            self.listener.handle_events()
            assert self.heard == self.published

        @invariant()
        def reads_agree(self):
            for ns in spaces:
                expected = sorted((key, value) for (space, key), value in self.values.items() if space == ns)
                assert list(other.find_and_get(ns, "").items()) == expected
                assert other.get(ns, "k") == self.values.get((ns, "k"))
                group = {entry[2] for entry in self.members if entry[:2] == (ns, "k")}
                assert other.get_members(ns, "k") == group
                assert other.group_size(ns, "k") == len(group)

    run_state_machine_as_test(Machine, settings=settings(max_examples=25, stateful_step_count=40))
