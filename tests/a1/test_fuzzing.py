"""Schemathesis against a real server. A1_FUZZ_EXAMPLES makes the run longer."""

import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

schemathesis = pytest.importorskip("schemathesis")

EXAMPLES = int(os.environ.get("A1_FUZZ_EXAMPLES", 12))
EXISTING = {"policyTypeId": "open", "policy_type_id": 7, "policyId": "p", "policy_instance_id": "p"}


@pytest.mark.parametrize("prefix", ["/A1-P/v2", "/a1-p", ("/riclab", "/data-delivery")], ids=str)
def test_generated_requests_meet_no_server_error_and_get_documented_answers(live, prefix):
    from schemathesis.specs.openapi import checks

    # With no RIC there are no statuses, so no generated notificationDestination is ever called.
    client = live.mediator()
    api = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    operations = [result.ok() for result in api.get_all_operations() if result.ok().path.startswith(prefix)]
    assert operations
    wanted = [schemathesis.checks.not_a_server_error, checks.response_schema_conformance]

    @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
    @given(data=st.data(), mode=st.sampled_from(schemathesis.GenerationMode), existing=st.booleans())
    def fuzz(operation, data, mode, existing):
        case = data.draw(operation.as_strategy(generation_mode=mode) | operation.as_strategy())
        if existing and case.path_parameters:
            case.path_parameters = {key: EXISTING.get(key, value) for key, value in case.path_parameters.items()}
        case.call_and_validate(base_url=str(client.base_url), checks=wanted)

    for operation in operations:
        client.put("/riclab/policytypes/open", json={"policySchema": {}, "id": 7}).raise_for_status()
        client.put("/a1-p/policytypes/7/policies/p", json={}).raise_for_status()
        fuzz(operation)
