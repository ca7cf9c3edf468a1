import pytest

from riclab.conformance import SUITES

CHECKS = {check.rule.id: check for suite in SUITES.values() for check in suite.checks}


@pytest.fixture
def trips():
    """Asserts that a check fails, and for the reason that its fault gives."""

    def trips(check_id, stage, evidence, patience_s=0.5):
        # Silence takes the whole time-out, so the first is little more than the check needs when there is no fault.
        # The second is for a busy machine.
        for timeout_s in patience_s, 15:
            result = CHECKS[check_id].run(stage, timeout_s)
            if result.status == "failed" and evidence in f"{result.expected} / {result.received}":
                return
        pytest.fail(f"expected a failure with {evidence!r}, got {result}")

    return trips


@pytest.fixture
def ids_of():
    return lambda target: {check.rule.id.partition(".")[2] for check in SUITES[target].checks}
