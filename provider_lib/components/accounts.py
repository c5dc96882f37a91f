"""Holds a program's resources back until their provider is known to be in the state's account."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from importlib.metadata import version

import pulumi

from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.planner.decisions import Decision
from provider_lib.state.accounts import Holding, check_holdings

Provider = pulumi.ProviderResource | None
Clearance = pulumi.Output[Sequence[pulumi.Resource]]
"""No dependencies, or else an error."""


class Accounts:
    def __init__(
        self,
        holdings: Mapping[str, Sequence[Holding]],
        stopping: Callable[[], AbstractContextManager[None]],
    ) -> None:
        """`holdings` are the stack's, by their provider's URN."""
        self._holdings, self._stopping = holdings, stopping
        self._present: dict[tuple[str, str], pulumi.Output[str | None]] = {}
        self._cleared: dict[tuple[str, str, frozenset[str]], Clearance | None] = {}

    def clearance(self, decision: Decision, cloud: str, provider: Provider) -> Clearance | None:
        """It must be in the account of what it has made, and of what this machine has."""
        source = _source(provider.pulumi_resource_name if provider else "default")
        # A machine that is handed to another provider stays where it is, whatever that one reaches.
        handed = frozenset(key for key in decision.keys if self._sources.get(key, source) != source)
        if (cloud, source, handed) not in self._cleared:
            holdings = [
                one
                for urn, its in self._holdings.items()
                for one in its
                if one.cloud == cloud and (_source(urn) == source or one.key in handed)
            ]
            cleared = self._checking(holdings, cloud, source, provider) if holdings else None
            self._cleared[cloud, source, handed] = cleared
        return self._cleared[cloud, source, handed]

    @cached_property
    def _sources(self) -> dict[str, str]:
        return {one.key: _source(urn) for urn, its in self._holdings.items() for one in its}

    def _checking(
        self, holdings: Collection[Holding], cloud: str, source: str, provider: Provider
    ) -> Clearance:
        def check(present: str | None) -> Sequence[pulumi.Resource]:
            with self._stopping():
                check_holdings(holdings, present)
            return []

        if (cloud, source) not in self._present:
            self._present[cloud, source] = _account_of(cloud, provider)
        return self._present[cloud, source].apply(check)


def _account_of(cloud: str, provider: Provider) -> pulumi.Output[str | None]:
    """Not through the SDK's own function, whose module may take a second to load."""
    token, field = cloud_named(cloud).account.PULUMI_LOOKUP
    opts = pulumi.InvokeOptions(provider=provider, version=version(cloud_named(cloud).sdk.MODULE))

    async def ask() -> str | None:
        # A provider whose settings are unknown in a preview answers with nothing.
        return (await pulumi.runtime.invoke_async(token, {}, opts) or {}).get(field)

    return pulumi.Output.from_input(ask())


def _source(provider: str) -> str:
    """Whose settings a provider has. The default ones and ours all take the stack's."""
    name = provider.split("::", 3)[-1]
    ours = filter(None, (cloud_named(cloud).sdk.OUR_PROVIDERS for cloud in CLOUDS))
    return "" if name == "default" or name.startswith(("default_", *ours)) else name
