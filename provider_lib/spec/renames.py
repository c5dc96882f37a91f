"""`renamed_from`: the names that a manifest's entry has had."""

from collections.abc import Collection

from provider_lib.errors import SpecError, quoted
from provider_lib.spec.fleet import member_name
from provider_lib.spec.form import as_list, as_text

FIELD = "renamed_from"
DESCRIPTION = "The entry's former name, or a list of them. It keeps its VMs and disks."


def former_names(value: object) -> tuple[str, ...]:
    try:
        return tuple(dict.fromkeys(map(as_text, as_list(value))))
    except SpecError as error:
        raise error.under(FIELD) from None


def check_former_name(
    former: str, name: str, heir: str, entries: Collection[str], fleets: Collection[str]
) -> None:
    """`heir` is the first entry that claims it.

    Neither engine can move a resource from a name that is in use. Nor could a later run tell a swap
    that is still to be made from one that has been.
    """
    if former == name:
        problem = "that is its present name. Give the name that it had, or leave this out."
    elif former in entries:
        problem = (
            f"{quoted(former)} is still an entry's name. Rename in steps, with a `vmfit up` after "
            f"each: first leave no entry named {former}, then remove this field and use the name "
            "again. A swap goes through a third name."
        )
    elif heir != name:
        problem = f"{heir} is renamed from {quoted(former)} too, and only one can have its VMs."
    elif fleet := fleet_naming(former, fleets):
        problem = f"{quoted(former)} is a member of the fleet {fleet}, and cannot leave it."
    else:
        return
    raise SpecError(problem, (FIELD,))


def fleet_naming(name: str, fleets: Collection[str]) -> str | None:
    """The fleet whose members have names like this one."""
    fleet, _, number = name.rpartition("-")
    is_numbered = fleet in fleets and number.isdecimal() and len(number) < 10
    return fleet if is_numbered and name == member_name(fleet, int(number)) else None
