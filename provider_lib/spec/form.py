"""The base of every model that people type: forgiving about form, exact about meaning."""

import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from provider_lib.errors import SpecError, did_you_mean, quoted

# What other tools call our fields. By spelling alone, gpus would be taken for a slip of cpus.
_FIELDS_ELSEWHERE = {
    "accelerators": ("gpu", "gpus"),
    "memory": ("ram",),
    "instance_type": ("type", "machine_type", "vm_size"),
    "spot": ("use_spot", "preemptible"),
    "max_price": ("max_hourly_cost",),
    "labels": ("tags",),
    "ssh_public_key": ("ssh_key", "key_name"),
    "user_data": ("custom_data", "startup_script", "cloud_init"),
    "count": ("replicas", "num_nodes"),
}
_OPPOSITES = (
    (("allowed", "allow", "only"), ("barred", "bar", "denied", "blocked", "excluded")),
    (("min",), ("max",)),
)


def is_deferred(value: object) -> bool:
    """Whether this is a Pulumi Output or an awaitable, told without importing Pulumi."""
    return type(value).__module__.startswith("pulumi.output") or isinstance(value, Awaitable)


def require_plain(value: object) -> None:
    if is_deferred(value):
        raise SpecError(
            "this decides the placement, and so which resources exist, which a preview must know "
            "before any Output has a value. Pass a plain value, such as one from the stack config."
        )


def field_name(key: object) -> str:
    return re.sub(r"[\s-]+", "_", str(key).strip().lower())


def field_hint(name: str, known: Collection[str]) -> str:
    """The sentence that follows an unknown field."""
    for field, others in _FIELDS_ELSEWHERE.items():
        if name in others and field in known:
            return f" Did you mean {field}?"
    return (
        did_you_mean(name, [one for one in known if not _is_opposite(name, one)])
        or f" The fields are {', '.join(known)}."
    )


def _is_opposite(slip: str, name: str) -> bool:
    one, other = slip.partition("_")[0], name.partition("_")[0]
    return any(one in a and other in b for pair in _OPPOSITES for a, b in (pair, pair[::-1]))


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def as_text(value: object) -> str:
    require_plain(value)
    if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal):
        raise SpecError(f"{quoted(value)} is not one word or number. Give a single value.")
    if isinstance(value, int) and value.bit_length() > 128:
        raise SpecError("the number is too large. Give a smaller one.")
    return str(value).strip()


def as_word(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else as_text(value).lower()


def as_flag(value: object) -> bool:
    word = as_word(value)
    if word not in ("true", "yes", "on", "false", "no", "off"):
        raise SpecError(f"{quoted(value)} is neither true nor false. Write one of those.")
    return word in ("true", "yes", "on")


def as_list(value: object) -> list[Any]:
    """One value stands for a list of one, and empty entries are dropped."""
    require_plain(value)
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    entries = value if isinstance(value, list | tuple) else [value]
    return [entry for entry in entries if not is_blank(entry)]


def as_words(value: object) -> tuple[str, ...]:
    words = (word.strip() for entry in as_list(value) for word in as_word(entry).split(","))
    return tuple(dict.fromkeys(filter(None, words)))


def keyed(value: object, tidy_key: Callable[[object], str] = as_word) -> dict[str, Any]:
    """A mapping whose keys are not fields, such as regions or labels."""
    require_plain(value)
    if not isinstance(value, Mapping):
        raise SpecError(f"{quoted(value)} is not a mapping. Give it as names and values.")
    entries: dict[str, Any] = {}
    for key, entry in value.items():
        if (name := tidy_key(key)) in entries:
            raise SpecError(f"{quoted(name)} is given twice. Keep one.")
        entries[name] = entry
    return entries


def filled(value: object) -> dict[str, Any]:
    """As `keyed`, less the empty entries."""
    return {key: entry for key, entry in keyed(value).items() if not is_blank(entry)}


def fields_among(
    value: object,
    known: Collection[str],
    synonyms: Mapping[str, str],
    hint: Callable[[str, Collection[str]], str],
) -> dict[str, Any]:
    """A mapping under the fields' own names, its empty entries kept."""
    require_plain(value)
    if not isinstance(value, Mapping):
        raise SpecError(f"{quoted(value)} is not a mapping. Give it as fields and values.")
    fields: dict[str, Any] = {}
    for key, entry in value.items():
        name = key if key in known else field_name(key)
        name = synonyms.get(name, name)
        if name not in known:
            raise SpecError(f"unknown field {quoted(key)}.{hint(name, known)}", (name[:80],))
        if name in fields:
            raise SpecError(f"given twice, once as {quoted(key)}. Keep one.", (name,))
        fields[name] = entry
    return fields


Text = Annotated[str, BeforeValidator(as_text)]
Word = Annotated[str, BeforeValidator(as_word)]
Words = Annotated[tuple[str, ...], BeforeValidator(as_words)]
Flag = Annotated[bool, BeforeValidator(as_flag)]


class Form(BaseModel):
    """A frozen model that ignores letter case and empty entries, and raises `SpecError`."""

    model_config = ConfigDict(frozen=True, defer_build=True, arbitrary_types_allowed=True)

    # Other names for a field, such as {"gpus": "accelerators"}.
    synonyms: ClassVar[Mapping[str, str]] = {}

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise _first_problem(error) from None

    # Tells pydantic to build nested models itself, so that an error keeps its whole path.
    __init__.__pydantic_base_init__ = True  # pyright: ignore[reportFunctionMemberAccess]

    @classmethod
    def parse(cls, value: object) -> Self:
        if isinstance(value, cls):
            return value
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            raise _first_problem(error) from None

    @classmethod
    def known_fields(cls, value: object) -> dict[str, Any]:
        return fields_among(value, cls.__pydantic_fields__, cls.synonyms, field_hint)

    @classmethod
    def expand(cls, value: object) -> object:
        """A model with a short form, such as a size alone, turns it into its fields here."""
        return value

    @classmethod
    def has_short_form(cls) -> bool:
        return cls.expand.__func__ is not Form.expand.__func__

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, value: object) -> object:
        fields = cls.known_fields(cls.expand(value))
        return {name: entry for name, entry in fields.items() if not is_blank(entry)}

    def to_dict(self) -> dict[str, Any]:
        """The fields that differ from their defaults, as plain JSON that `parse` reads back."""
        return self.model_dump(mode="json", exclude_defaults=True)


def _first_problem(error: ValidationError) -> SpecError:
    problem = error.errors(include_url=False)[0]
    path, context = problem["loc"], problem.get("ctx", {})
    if isinstance(cause := context.get("error"), SpecError):
        return cause.under(*path)
    if problem["type"] == "missing":
        return SpecError("this field is needed. Add it.", path)
    value = quoted(problem["input"])
    if problem["type"] == "literal_error":
        hint = did_you_mean(str(problem["input"]), re.findall(r"'(.*?)'", context["expected"]))
        return SpecError(f"{value} is not one of {context['expected']}.{hint}", path)
    return SpecError(f"{value} is not accepted. {problem['msg']}.", path)
