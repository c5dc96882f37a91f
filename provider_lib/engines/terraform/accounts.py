"""Asks a root's providers which accounts they are in, through a file that is there for one plan."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.deploy.redaction import redact
from provider_lib.engines.terraform.workspace import Log
from provider_lib.errors import VmfitError
from provider_lib.files import write_atomically
from provider_lib.state.accounts import Holding, check_holdings, holding_of
from provider_lib.state.stack import CloudResource
from provider_lib.terraform.resources import Resource

_FILE = "vmfit-accounts.tf.json"
_NAME = "vmfit_accounts"
_ROOT_PROVIDER = re.compile(r'provider\["[^"]*/([\w-]+)"\](.*)')
_ANSWER = re.compile(rf"{_NAME}_(\d+) is in <(.*)>")

Holdings = Mapping[str, Sequence[Holding]]
"""By their provider, as `provider =` names it."""


def holdings_in(stored: Iterable[Resource], resources: Iterable[CloudResource]) -> Holdings:
    """A provider that is configured inside a module cannot be asked from outside it."""
    clouds = {cloud_named(one).account.TERRAFORM_LOOKUP[0].split("_")[0]: one for one in CLOUDS}
    ours = {resource.name: resource for resource in resources}
    holdings = defaultdict(list)
    for one in stored:
        provider = _ROOT_PROVIDER.fullmatch(one.provider)
        if provider and provider[1] in clouds and one.address in ours:
            cloud, is_adopted = clouds[provider[1]], one.name == "adopted"
            if holding := holding_of(
                cloud, ours[one.address], one.values, names_its_own=is_adopted
            ):
                holdings[provider[1] + provider[2]].append(holding)
    return dict(holdings)


def checked_plan(folder: Path, holdings: Holdings, plan: Callable[..., Log]) -> Log:
    """A plan that checks the accounts at no extra cost. It may hold a token, so never apply it."""
    expected = [{one.account for one in its} for its in holdings.values()]
    return _asking(folder, holdings, expected, plan)[0] if holdings else plan()


def check_providers(folder: Path, holdings: Holdings, plan: Callable[..., Log]) -> None:
    """By a plan of its own, which expects nothing, so that each answer comes as an error."""
    log, answered = _asking(folder, holdings, [{""}] * len(holdings), plan, "-refresh=false")
    if log.interrupted:
        raise KeyboardInterrupt
    if len(answered) < len(holdings) and (others := _other_errors(log)):
        raise VmfitError(
            f"Cannot tell which accounts {folder} would reach, so nothing was changed. Check its "
            f"credentials. The engine said: {redact(others[0])}"
        )


def _asking(
    folder: Path,
    holdings: Holdings,
    expected: Sequence[set[str]],
    plan: Callable[..., Log],
    *flags: str,
) -> tuple[Log, set[int]]:
    lookups: dict[str, dict[str, object]] = defaultdict(dict)
    for number, (provider, its) in enumerate(holdings.items()):
        source, attribute = cloud_named(its[0].cloud).account.TERRAFORM_LOOKUP
        present, accounts = f"lower(self.{attribute})", json.dumps(sorted(expected[number]))
        postcondition = {
            "condition": f"${{alltrue([for one in {accounts} : one == {present}])}}",
            "error_message": f"{_NAME}_{number} is in <${{{present}}}>",
        }
        lookups[source][f"{_NAME}_{number}"] = {
            # For any other run it does nothing, even if this one is killed and leaves the file.
            "count": f"${{var.{_NAME}}}",
            "provider": provider,
            "lifecycle": {"postcondition": postcondition},
        }
    variable = {_NAME: {"type": "number", "default": 0}}
    write_atomically(folder / _FILE, json.dumps({"variable": variable, "data": lookups}))
    try:
        log = plan(f"-var={_NAME}=1", *flags)
    finally:
        (folder / _FILE).unlink(missing_ok=True)
    answers = (_ANSWER.search(text) for _, text in log.errors)
    accounts_now = {int(answer[1]): answer[2] for answer in answers if answer}
    for number, its in enumerate(holdings.values()):
        check_holdings(its, accounts_now.get(number))
    return log, set(accounts_now)


def _other_errors(log: Log) -> list[str]:
    return [text for _, text in log.errors if not _ANSWER.search(text)]
