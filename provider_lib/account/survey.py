"""`Survey`: asks each cloud's account at once, as whom the engine will act."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256

from provider_lib.account.cache import AnswerCache
from provider_lib.account.questions import topics_of
from provider_lib.clouds import cloud_named
from provider_lib.clouds.view import AccountView, Login, Progress, Question, Unknown, Who
from provider_lib.deploy.driver import Acting
from provider_lib.state.reconcile import Current

DEFAULT_DEADLINE_S = Question().deadline_seconds
_PASSING_TROUBLES = ("throttled", "unreachable", "deadline", "expired")

Read = Callable[[str, Login, Question, Progress], AccountView]
Watch = Callable[[Mapping[str, int]], AbstractContextManager[Callable[[str, int], None]]]
"""Takes each cloud's number of regions, and gives what to tell how many of them are done."""


def unwatched(_: Mapping[str, int]) -> AbstractContextManager[Callable[[str, int], None]]:
    return nullcontext(lambda _cloud, _done: None)


def read_the_cloud(cloud: str, login: Login, question: Question, progress: Progress) -> AccountView:
    return cloud_named(cloud).reader.read(login, question, progress)


@dataclass(frozen=True)
class Answer:
    view: AccountView | None
    """None where it is too unsure whose account it is even to ask."""
    doubts: tuple[str, ...] = ()
    other_account: str | None = None
    """The one that the state's resources are in, if the login reaches another."""
    age_minutes: int | None = None
    """Set if its regions are from the cache."""

    @property
    def trusted(self) -> AccountView | None:
        is_sure = self.view and isinstance(self.view.who, Who) and not self.doubts
        return self.view if is_sure else None


@dataclass(frozen=True)
class Survey:
    acting: Callable[[str], Acting]
    read: Read = read_the_cloud
    cache: AnswerCache | None = None
    watch: Watch = field(default=unwatched)
    deadline_s: float = DEFAULT_DEADLINE_S

    def ask(
        self, questions: Mapping[str, Question], running: Mapping[str, Current], *, afresh: bool
    ) -> dict[str, Answer]:
        if not questions:
            return {}
        # This may run the engine, which only the main thread can hand a signal to.
        actings = {cloud: self.acting(cloud) for cloud in questions}
        pool = ThreadPoolExecutor(len(questions))
        try:
            with self.watch({cloud: len(one.regions) for cloud, one in questions.items()}) as tell:
                ask = partial(self._ask, running=running, afresh=afresh, tell=tell)
                answers = pool.map(ask, questions, actings.values(), questions.values())
                return dict(zip(questions, answers, strict=True))
        finally:
            pool.shutdown(wait=False)

    def _ask(
        self,
        cloud: str,
        acting: Acting,
        question: Question,
        *,
        running: Mapping[str, Current],
        afresh: bool,
        tell: Callable[[str, int], None],
    ) -> Answer:
        if acting.doubts:
            return Answer(None, acting.doubts)
        login = Login(acting.engine, acting.settings, acting.unresolved)
        question = replace(question, deadline_seconds=self.deadline_s)
        topics, ours = topics_of(question), _digest(cloud, running)
        kept = self.cache.find(cloud, topics, ours) if self.cache and not afresh else None
        if kept:
            # Only the cloud can say whether this is still the same account.
            now = self.read(cloud, login, replace(question, regions=()), lambda *_: None)
            if not isinstance(now.who, Who):
                return _judged(now, acting)
            if now.who == kept.view.who:
                view = now.model_copy(update={"regions": kept.view.regions})
                return replace(_judged(view, acting), age_minutes=kept.age.seconds // 60)
        view = self.read(cloud, login, question, lambda done, _: tell(cloud, done))
        answer = _judged(view, acting)
        if self.cache and answer.trusted and question.regions:
            if any(one.reason in _PASSING_TROUBLES for one in unknowns_in(view)):
                self.cache.forget(cloud)
            else:
                self.cache.keep(view, topics, ours)
        return answer


def unknowns_in(view: AccountView) -> Iterator[Unknown]:
    """Not those of a region that is closed, which says all there is to know of it."""
    parts: list[object] = [view.who, view.global_quotas, *(one.is_on for one in view.switches)]
    for one in view.regions.values():
        if isinstance(one.access, Unknown) or one.access.is_open:
            parts += [one.access, one.default_network, one.quotas, one.offerings]
            parts += one.subnets.values()
    return (part for part in parts if isinstance(part, Unknown))


def _judged(view: AccountView, acting: Acting) -> Answer:
    present = view.who.account if isinstance(view.who, Who) else None
    others = (one for one in sorted(acting.accounts) if present and one.lower() != present.lower())
    if other := next(others, None):
        noun = cloud_named(view.cloud).account.NOUN
        doubt = f"The state has machines in the {noun} {other}, but the login reaches {present}."
        return Answer(view, (*view.doubts, doubt), other)
    return Answer(view, view.doubts)


def _digest(cloud: str, running: Mapping[str, Current]) -> str:
    facts = sorted(
        repr((key, placed.place, placed.instance_type, placed.spot, one.count, one.stopped))
        for key, one in running.items()
        if (placed := one.placement).cloud == cloud
    )
    return sha256("".join(facts).encode()).hexdigest()[:16]
