"""Schemathesis sends what the OpenAPI document allows and forbids, to the app in this process."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

import ripplerec as rr
from ripplerec.server.app import create_app
from ripplerec.server.tokens import Tokens

EXAMPLES = 10  # for each route
REFUSALS = ["400", "401", "404", "413", "414", "422"]
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
    checks.negative_data_rejection,
]


@pytest.mark.filterwarnings("ignore::ripplerec.errors.RipplerecWarning")
@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_the_api_keeps_to_its_description(model, mode):
    app = create_app(model, Tokens("full"))
    api = schemathesis.openapi.from_dict(app.openapi())
    api.app = app
    api.config.checks.negative_data_rejection.expected_statuses = REFUSALS
    api.validate()
    operations = [found.ok() for found in api.get_all_operations()]
    answered = set()

    for operation in operations:
        takes_input = operation.body or operation.query
        if mode.is_negative and not takes_input:
            continue

        @given(operation.as_strategy(generation_mode=mode))
        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=HealthCheck)
        def check(case):
            answer = case.call_and_validate(headers={"Authorization": "Bearer full"}, checks=CHECKS)
            if answer.status_code == 200:
                answered.add(case.operation.label)

        check()
    assert mode.is_negative or len(answered) >= 15  # Three routes need an id that exists.
    assert len(rr.load(model).recommend("C003")) == 10  # Nothing that was written broke it.
