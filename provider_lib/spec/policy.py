"""Rules that are set once for all stacks. A spec can narrow them, never widen them."""

from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, Field

from provider_lib.errors import SpecError, quoted
from provider_lib.spec.amounts import NO_UNITS, UsdPerHour, parse_amount
from provider_lib.spec.form import Flag, Form, Text, Words, as_list, as_text, filled
from provider_lib.spec.machine import Clouds, Preference

ANY_REGION = "any"
# Else two halves, or four quarters, would let everyone in.
SHORTEST_CLOSED_PREFIX = 8


def _discount(value: object) -> Decimal:
    text = as_text(value)
    number = text.removesuffix("%").strip()
    if number and not number.strip("0."):
        return Decimal(0)
    amount = parse_amount(number, NO_UNITS, "15% or 0.15")
    share = amount / 100 if text.endswith("%") else amount
    if share >= 1:
        raise SpecError(f"{quoted(value)} is the whole price or more. Write it as 15% or 0.15.")
    return share


ByWord = BeforeValidator(filled)
Discount = Annotated[Decimal, BeforeValidator(_discount)]


class Policy(Form):
    discounts: Annotated[dict[str, Discount], ByWord] = Field(default_factory=dict)
    """Off the on-demand machine price, by `cloud` or `cloud/family`. The family's wins."""
    standard_families: Annotated[dict[str, Words], ByWord] = Field(default_factory=dict)
    """By cloud, the families that `prefer: standard` favours in place of ours."""
    prefer: Preference | None = None
    """What a spec that gives no `prefer` has."""
    barred_types: Words = ()
    """Names or globs of instance types that are never used, even when a spec names one."""
    barred_regions: Words = ()
    """Names, globs or geographies that are never used."""
    allowed_regions: Words = ()
    """Names, globs or geographies. If there are any, no other region is used. An opt-in region
    that is listed counts as named."""
    allowed_clouds: Clouds = ()
    """If there are any, no other cloud is used."""
    max_hourly_price: UsdPerHour | None = None
    """The most that one new machine may cost, in USD an hour with its disks."""
    required_labels: Annotated[tuple[Text, ...], BeforeValidator(as_list)] = ()
    """Labels that every machine must have, each with a value."""
    require_disk_key: Flag = False
    """Only places for which the machine gives a `disk_key` are used."""
    bar_public_ip: Flag = False
    """No machine may have a public address."""
    bar_ports_open_to_all: Flag = False
    """No port may be open to 0.0.0.0/0, or to any other range that is wider than a /8."""
    images: Annotated[dict[str, Annotated[dict[str, Text], ByWord]], ByWord] = Field(
        default_factory=dict
    )
    """By cloud and then by region (or `any`), the image that every machine must boot. On a listed
    cloud, a region with no image is not used."""

    def discount(self, cloud: str, family: str) -> float:
        """The share of the on-demand list price that is not paid."""
        by_cloud = self.discounts.get(cloud, 0)
        return float(self.discounts.get(f"{cloud}/{family}".lower(), by_cloud))
