"""What the locks of a team's own program cannot show."""

from collections.abc import Iterator, Mapping

from provider_lib.changes.compare import Deployed
from provider_lib.changes.digests import Digest
from provider_lib.errors import some_of
from provider_lib.store.keys import in_number_order, name_of, unit_of

_MOST_NAMED = 5


def blind_spots(before: Mapping[str, Deployed], after: Mapping[str, Deployed]) -> Iterator[str]:
    hidden, undigested = {}, {}
    for key in sorted(before.keys() & after.keys(), key=in_number_order):
        name, options = name_of(unit_of(key)), after[key].options
        if options is None or before[key].options is None:
            undigested[name] = None
        for option, digest in (options or {}).items():
            if isinstance(digest, Digest) and digest.is_hidden:
                hidden[f"{name}'s {option}"] = None
    if undigested:
        names = some_of(list(undigested), _MOST_NAMED)
        yield (
            f"A new SSH key, subnet or user data would not show for {names}, as "
            "a lock here has no digests of them. `vmfit lock --migrate` adds them."
        )
    if hidden:
        names = some_of(list(hidden), _MOST_NAMED)
        yield (
            f"A new value would not show for {names}, as the lock keeps nothing "
            "of a secret, or of what a resource has yet to give. `vmfit preview` shows it."
        )
