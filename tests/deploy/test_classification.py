import json
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from provider_lib.clouds import cloud_named
from provider_lib.clouds.failures import BLOCK_LIFETIMES, diagnose
from provider_lib.clouds.scope import Scope
from provider_lib.deploy.redaction import redact
from tests.deploy.error_texts import CASES, request


def layouts(text):
    """The same error as terminals, Terraform's frames, CI logs and JSON leave it."""
    yield text
    for width in (31, 76):
        lines = textwrap.wrap(text, width, break_long_words=False)
        yield "╷\r\n" + "".join(f"│ {line}\r\n" for line in lines) + "╵"
        yield "\n".join(f"\x1b[31m│\x1b[0m \x1b[0m{line}" for line in lines)
        yield json.dumps("1 error occurred:\n\t* " + "\n\t".join(lines))
        yield "\n".join(text[start : start + width] for start in range(0, len(text), width))


@pytest.mark.parametrize(("cloud", "text", "asked", "kind", "scopes"), CASES)
def test_an_error_blocks_exactly_its_scope_however_it_is_wrapped(cloud, text, asked, kind, scopes):
    sent = request(cloud, **asked)
    for laid_out in layouts(text):
        diagnosis = diagnose(laid_out, sent)
        assert diagnosis.kind == kind, laid_out
        assert list(diagnosis.scopes) == [Scope(cloud, **scope) for scope in scopes], laid_out
    assert bool(scopes) == (kind in BLOCK_LIFETIMES)
    assert not scopes or any(covers(scope, sent) for scope in diagnosis.scopes)


def covers(scope, sent):
    return sent.lies_in(scope)


@pytest.mark.parametrize(
    ("cloud", "quota", "inside", "outside"),
    [
        ("aws", "g", ["g4dn.xlarge", "g6.48xlarge"], ["p4d.24xlarge", "m6i.large"]),
        ("aws", "standard", ["m6i.large", "c7g.large", "i4i.large"], ["inf2.xlarge", "g5.xlarge"]),
        ("gcp", "CPUS", ["n1-standard-4", "e2-standard-4"], ["n2-standard-4"]),
        ("gcp", "E2_CPUS", ["e2-standard-4"], ["n1-standard-4"]),
        ("gcp", "N2_CPUS", ["n2-highmem-8"], ["n2d-highmem-8"]),
        ("gcp", "NVIDIA_T4_GPUS", ["n1-standard-8+T4:2"], ["n1-standard-8", "g2-standard-8"]),
        ("gcp", "GPUS_ALL_REGIONS", ["g2-standard-8"], ["n2-standard-4", "tpu-v5litepod-8"]),
        ("gcp", "CPUS_PER_VM_FAMILY C4", ["c4-standard-8"], ["n4-standard-8"]),
        ("gcp", "IN_USE_ADDRESSES", ["c4-standard-8", "tpu-v5litepod-8"], []),
        ("azure", "standardDSv5Family", ["Standard_D2s_v5"], ["Standard_D2_v5"]),
        ("azure", "Total Regional Cores", ["Standard_D2s_v5", "Standard_NC4as_T4_v3"], []),
    ],
)
def test_a_quota_takes_in_all_that_counts_against_it(cloud, quota, inside, outside):
    scope = Scope(cloud, quota=quota)
    assert [name for name in inside + outside if covers(scope, request(cloud, name))] == inside


# Source: the EC2 User Guide, "On-Demand Instance quotas" and "Spot Instance quotas".
@pytest.mark.parametrize(
    ("name", "spot", "title"),
    [
        ("g4dn.xlarge", True, "All G and VT Spot Instance Requests"),
        ("g4dn.xlarge", False, "Running On-Demand G and VT instances"),
        ("m6i.large", True, "All Standard (A, C, D, H, I, M, R, T, Z) Spot Instance Requests"),
        ("inf2.xlarge", True, "All Inf Spot Instance Requests"),
        ("p4d.24xlarge", False, "Running On-Demand P instances"),
    ],
)
def test_an_ec2_quota_to_raise_has_the_title_that_aws_gives_it(name, spot, title):
    [scope] = diagnose("VcpuLimitExceeded", request("aws", name)._replace(spot=spot)).scopes
    assert cloud_named("aws").failures.quota_title(scope) == f"the EC2 quota '{title}'"


def test_a_missing_gpu_is_ruled_out_on_every_host_and_in_every_count():
    names = ["n1-standard-4+T4:1", "n1-standard-8+T4:2", "n1-standard-8", "g2-standard-8"]
    scope = Scope("gcp", accelerator="T4")
    assert [name for name in names if covers(scope, request("gcp", name))] == names[:2]


def test_a_disk_quota_goes_by_the_disks_and_not_the_shape():
    scope = Scope("gcp", quota="SSD_TOTAL_GB")
    assert covers(scope, request("gcp", "n2-standard-2", disk_types=("pd-balanced",)))
    assert not covers(scope, request("gcp", "n2-standard-2", disk_types=("pd-standard",)))


def test_a_stock_out_spares_a_reservation_of_that_type_and_the_reverse():
    on_demand, reserved = request("aws"), request("aws", reservation="cr-1")
    (out_of_stock,) = diagnose("InsufficientInstanceCapacity", on_demand).scopes
    (full,) = diagnose("ReservationCapacityExceeded", reserved).scopes
    assert (covers(out_of_stock, on_demand), covers(out_of_stock, reserved)) == (True, False)
    assert (covers(full, on_demand), covers(full, reserved)) == (False, True)


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(st.sampled_from(CASES), st.sampled_from(CASES), st.text(max_size=8), st.data())
def test_whatever_a_spliced_error_blocks_includes_what_failed(one, other, between, data):
    """Otherwise the same placement would be tried again and again."""
    text = one[1][: data.draw(st.integers(0, 400))] + between + other[1][-150:]
    sent = request(one[0], **one[2])
    diagnosis = diagnose(text, sent)
    assert bool(diagnosis.scopes) == (diagnosis.kind in BLOCK_LIFETIMES)
    assert not diagnosis.scopes or any(covers(scope, sent) for scope in diagnosis.scopes)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("key AKIAIOSFODNN7EXAMPLE is bad", "key [secret] is bad"),
        ("Authorization: Bearer eyJhbGciOi.abc next", "Authorization: Bearer [secret] next"),
        (
            "GET https://h.example/b?sv=1&sig=abc%3D&se=2",
            "GET https://h.example/b?sv=1&sig=[secret]&se=2",
        ),
        ('{"customData": "I2Nsb3Vk", "size": 3}', '{"customData": "[secret]", "size": 3}'),
        (
            "Encoded authorization failure message: Zm9v",
            "Encoded authorization failure message: [secret]",
        ),
        ("a -----BEGIN RSA PRIVATE KEY-----\nMII\n-----END RSA PRIVATE KEY----- b", "a [secret] b"),
        ("the client sent hunter2-hunter2", "the client sent [secret]"),
        ("User data is limited to 16384 bytes", "User data is limited to 16384 bytes"),
    ],
)
def test_secrets_are_kept_out_of_a_clouds_words(text, shown, monkeypatch):
    monkeypatch.setenv("ARM_CLIENT_SECRET", "hunter2-hunter2")
    assert redact(text) == shown
