"""The component package's schema, made from the models that read its inputs."""

import types
from collections.abc import Mapping
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic.alias_generators import to_camel

from provider_lib.spec.fleet import FleetSpec
from provider_lib.spec.form import Form
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.options import MachineOptions
from provider_lib.spec.schema import field_docstrings, json_types
from provider_lib.store.keys import FLEET_TYPE, MACHINE_TYPE

Schema = dict[str, Any]

TYPE_PREFIX = "#/types/"
_TEXT, _NUMBER = {"type": "string"}, {"type": "number"}
_ANYTHING = {"$ref": "pulumi.json#/Any"}


def _list_of(entry: Schema) -> Schema:
    return {"type": "array", "items": entry}


def _map_of(entry: Schema) -> Schema:
    return {"type": "object", "additionalProperties": entry}


_PLACEMENT = "What was chosen, as `vmfit resolve --json` gives it."
_PRICE = "USD an hour, disks included. Absent where it is unknown."
_SSH_USER = "The account that sshPublicKey logs in to."

# By type, each output's attribute on the component, its shape and its description.
OUTPUTS: Mapping[str, Mapping[str, tuple[str, Schema, str]]] = {
    MACHINE_TYPE: {
        "vmId": ("id", _TEXT, "The cloud's id for the VM. Pulumi keeps the name `id` for itself."),
        "publicIp": ("public_ip", _TEXT, "Absent where the machine has no public address."),
        "dataDiskIds": (
            "data_disk_ids",
            _map_of(_TEXT),
            "Each data disk's id, by name or as disk-0.",
        ),
        "privateIp": ("private_ip", _TEXT, "Its address in its network."),
        "sshUser": ("ssh_user", _TEXT, _SSH_USER),
        "placement": ("placement", _map_of(_ANYTHING), _PLACEMENT),
        "hourlyPrice": ("hourly_price", _NUMBER, _PRICE),
    },
    FLEET_TYPE: {
        "count": ("count", {"type": "integer"}, "How many machines it has."),
        "ids": ("ids", _list_of(_TEXT), "The numbered members' ids, in order."),
        "publicIps": ("public_ips", _list_of(_TEXT), "The numbered members' public addresses."),
        "privateIps": ("private_ips", _list_of(_TEXT), "The numbered members' addresses."),
        "dataDiskIds": ("data_disk_ids", _map_of(_TEXT), "Each member's data disks, as 2/disk-0."),
        "groupId": ("group_id", _TEXT, "The cloud's id for a managed group."),
        "sshUser": ("ssh_user", _TEXT, _SSH_USER),
        "placement": ("placement", _map_of(_ANYTHING), _PLACEMENT),
        "hourlyPrice": ("hourly_price", _NUMBER, _PRICE),
        "shares": ("shares", _map_of(_NUMBER), "The accelerators of each elastic workload."),
        "waiting": ("waiting", _list_of(_TEXT), "The elastic workloads that got none."),
        "idle": ("idle", _map_of(_NUMBER), "The schedulable room that is left."),
    },
}
_COMPONENTS = {
    MACHINE_TYPE: (
        "A VM on AWS, GCP or Azure that meets a spec, and stays where it was first put.",
        (MachineSpec, MachineOptions),
    ),
    FLEET_TYPE: (
        "Machines of one spec: a count of them, or as many as workloads need.",
        (MachineSpec, MachineOptions, FleetSpec),
    ),
}


def package_schema(version: str) -> Schema:
    found: dict[str, Schema] = {}
    resources = {
        token: {
            "isComponent": True,
            "description": description,
            "inputProperties": {
                name: field for model in models for name, field in _fields(model, found).items()
            },
            "properties": {
                name: shape | {"description": text}
                for name, (_, shape, text) in OUTPUTS[token].items()
            },
        }
        for token, (description, models) in _COMPONENTS.items()
    }
    return {
        "name": "vmfit",
        "version": version,
        "description": "From what a machine must have to a VM on AWS, GCP or Azure.",
        "license": "Apache-2.0",
        "resources": resources,
        "types": dict(sorted(found.items())),
        "language": {
            language: {"respectSchemaVersion": True}
            for language in ("csharp", "go", "java", "nodejs", "python")
        },
    }


def _fields(model: type[Form], found: dict[str, Schema]) -> Schema:
    texts, fields = field_docstrings(model), {}
    for name, field in model.model_fields.items():
        if field.exclude:
            continue
        if name == "fallbacks":
            shape = _plain(_list_of(_plain(_reference(MachineSpec, found))))
        else:
            shape = _shape_of(field.rebuild_annotation(), found)
        fields[to_camel(name)] = shape | {"description": texts.get(name) or _title(name)}
    return fields


def _shape_of(annotation: Any, found: dict[str, Schema]) -> Schema:
    """Other languages have no unions, so whatever has several forms, as `8+` does, is text."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    choices = [choice for choice in arguments if choice is not types.NoneType]
    if origin is Annotated and choices[0] is Any:  # It takes an Input.
        kinds = json_types(annotation)
        return (
            _map_of(_TEXT) if "object" in kinds else _list_of(_TEXT) if "array" in kinds else _TEXT
        )
    if origin is Annotated or (origin in (Union, types.UnionType) and len(choices) == 1):
        return _shape_of(choices[0], found)
    if origin is tuple:
        return _plain(_list_of(_shape_of(arguments[0], found)))
    if origin in (dict, Mapping):
        entry = _ANYTHING if arguments[1] is Any else _shape_of(arguments[1], found)
        return _plain(_map_of(entry))
    if isinstance(annotation, type) and issubclass(annotation, Form):
        return _plain(_reference(annotation, found))
    return _plain({"type": {bool: "boolean", int: "integer"}.get(annotation, "string")})


def _reference(model: type[Form], found: dict[str, Schema]) -> Schema:
    token = f"vmfit:index:{model.__name__}"
    if token not in found:
        found[token] = {}
        fields = _fields(model, found)
        fields.pop("fallbacks", None)
        required = [to_camel(n) for n, field in model.model_fields.items() if field.is_required()]
        text = next(base.__doc__ for base in model.__mro__ if base.__doc__)
        found[token] = {"type": "object", "description": text, "properties": fields}
        found[token] |= {"required": required} if required else {}
    return {"$ref": TYPE_PREFIX + token}


def _plain(shape: Schema) -> Schema:
    return shape | {"plain": True}


def _title(name: str) -> str:
    return f"The {name.replace('_', ' ')}."
