"""A stand-in as a provider plugin: `python -m provider_lib.sandbox.plugin CLOUD DATABASE`."""

import json
import os
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import empty_pb2, struct_pb2

from provider_lib.compat import protocol_module
from provider_lib.errors import VmfitError
from provider_lib.sandbox.faults import FAULTS_VARIABLE, Fault, hang, striking
from provider_lib.sandbox.properties import is_under, merged
from provider_lib.sandbox.standins import PLUGIN_VERSION, stand_in_of
from provider_lib.sandbox.standins.base import CloudError
from provider_lib.sandbox.store import Call, Properties, Resource, Store
from provider_lib.store.names import ACCOUNT_NAME

_MOST_MESSAGE_BYTES = 400 * 2**20
_MOST_WAIT_SECONDS = 30

messages = protocol_module("provider_pb2")
service = protocol_module("provider_pb2_grpc")


class Plugin(service.ResourceProviderServicer):
    """It takes no secrets, so the engine unwraps them and marks the matching outputs itself."""

    def __init__(
        self, cloud: str, store: Store, faults: list[Fault], folder: Path | None = None
    ) -> None:
        self.folder = folder
        self.store = store
        self.faults = faults
        self.cloud = stand_in_of(cloud)(store, {})

    def GetPluginInfo(self, request: Any, context: Any) -> Any:
        return protocol_module("plugin_pb2").PluginInfo(version=PLUGIN_VERSION)

    def CheckConfig(self, request: Any, context: Any) -> Any:
        return messages.CheckResponse(inputs=request.news)

    def DiffConfig(self, request: Any, context: Any) -> Any:
        return messages.DiffResponse()

    def Configure(self, request: Any, context: Any) -> Any:
        chosen = os.environ.get(self.cloud.account_variable)
        config: Properties = {self.cloud.account_setting: chosen} if chosen else {}
        # Here alone the engine sends secrets wrapped, as it has yet to hear that we take none.
        for name, value in _plain(request.args).items():
            config[name] = value.get("value") if isinstance(value, dict) else value
        self.cloud.config = config
        return messages.ConfigureResponse(supportsPreview=True)

    def Cancel(self, request: Any, context: Any) -> Any:
        return empty_pb2.Empty()

    def Invoke(self, request: Any, context: Any) -> Any:
        arguments = _plain(request.args)
        place = {"region": arguments.get("region"), "zone": arguments.get("zoneId")}
        asked = Resource(self.cloud.cloud, request.tok, arguments, **place)
        if fault := self._ask(context, striking, self.store, self.faults, "look-up", asked):
            text = fault.text or str(self.cloud.error(fault.kind, asked, "create"))
            context.abort(grpc.StatusCode.UNKNOWN, text)
        answer = self._ask(context, self.cloud.invoke, request.tok, arguments)
        return messages.InvokeResponse(**{"return": _struct(answer)})

    def Check(self, request: Any, context: Any) -> Any:
        old, new = _plain(request.olds), _plain(request.news)
        inputs = self._ask(context, self.cloud.check, request.urn, _token(request), old, new)
        return messages.CheckResponse(inputs=_struct(inputs))

    def Diff(self, request: Any, context: Any) -> Any:
        old, new, live = map(_plain, (request.old_inputs, request.news, request.olds))
        changes = {
            path: replaces
            for path, replaces in self.cloud.diff(_token(request), old, new, live).items()
            if not is_under(path, request.ignoreChanges)
        }
        tops = {path: path.replace("[", ".").partition(".")[0] for path in changes}
        return messages.DiffResponse(
            changes="DIFF_SOME" if changes else "DIFF_NONE",
            diffs=sorted(set(tops.values())),
            replaces=sorted({tops[path] for path in changes if changes[path]}),
            hasDetailedDiff=True,
            detailedDiff={
                path: {"kind": "UPDATE_REPLACE" if replaces else "UPDATE", "inputDiff": True}
                for path, replaces in changes.items()
            },
        )

    def Create(self, request: Any, context: Any) -> Any:
        if request.preview:
            return messages.CreateResponse(properties=self._previewed(request.properties))
        inputs = _plain(request.properties)
        resource = self._ask(context, self.cloud.draft, request.urn, _token(request), inputs)
        self._change(context, "create", resource, self.cloud.create)
        return messages.CreateResponse(id=resource.id, properties=_struct(resource.outputs))

    def Read(self, request: Any, context: Any) -> Any:
        with self.store.transaction():
            found = self.cloud.find(_token(request), request.id, _plain(request.properties))
            if not found:
                return messages.ReadResponse()
            if not found.urn:
                found.urn = request.urn
                self.cloud.save(found)
        inputs = _struct(self.cloud.live_inputs(found))
        return messages.ReadResponse(id=found.id, properties=_struct(found.outputs), inputs=inputs)

    def Update(self, request: Any, context: Any) -> Any:
        old, new = _plain(request.olds), _plain(request.news)
        if request.preview:
            foreseen = self.cloud.previewed(_token(request), merged(old, new))
            return messages.UpdateResponse(properties=self._previewed(_struct(foreseen)))
        before = self._ask(context, self.cloud.find, _token(request), request.id, old)
        if not before:
            context.abort(grpc.StatusCode.UNKNOWN, f"{request.id} was not found")
        resource = self._ask(context, self.cloud.revised, before, new)
        resource.urn = request.urn
        self._change(context, "update", resource, lambda after: self.cloud.update(before, after))
        if self.cloud.restarts(before, resource):
            self._start(context, resource)
        return messages.UpdateResponse(properties=_struct(resource.outputs))

    def Delete(self, request: Any, context: Any) -> Any:
        state = _plain(request.properties)
        if resource := self._ask(context, self.cloud.find, _token(request), request.id, state):
            deadline = time.monotonic() + _MOST_WAIT_SECONDS
            while self._ask(context, self.cloud.is_awaited, resource):
                if time.monotonic() > deadline:
                    break
                time.sleep(0.05)
            self._change(context, "delete", resource, self.cloud.delete)
        return empty_pb2.Empty()

    def _previewed(self, properties: Any) -> Any:
        for name in self.cloud.reshaped_fields & {*properties}:
            del properties[name]
        return properties

    def _ask(self, context: Any, question: Callable[..., Any], *arguments: object) -> Any:
        try:
            with self.store.transaction():
                return question(*arguments)
        except CloudError as error:
            context.abort(grpc.StatusCode.UNKNOWN, str(error))

    def _change(
        self, context: Any, operation: str, resource: Resource, act: Callable[[Resource], object]
    ) -> None:
        """Does a create, update or delete, unless a fault or the cloud stands in its way."""
        with self.store.transaction():
            fault = striking(self.store, self.faults, operation, resource)
            error = self._attempt(act, resource) if not fault or fault.leaves != "nothing" else None
        if fault and fault.kind == "pause":
            hang(self.store)
            if fault.leaves == "nothing":
                with self.store.transaction():
                    error = self._attempt(act, resource)
        elif fault and not error:
            error = fault.text or str(self.cloud.error(fault.kind, resource, operation))
            with self.store.transaction():
                is_tracked = self.cloud.after_fault(fault.kind, resource, operation)
            if is_tracked or fault.leaves == "tracked":
                context.set_trailing_metadata([_partly_made(resource, error)])
        facts = (resource.type, resource.name, resource.place, resource.instance_type)
        with self.store.transaction():
            self.store.log(Call(operation, *facts, error))
        if error:
            context.abort(grpc.StatusCode.UNKNOWN, error)

    def _start(self, context: Any, vm: Resource) -> None:
        """The last step of a restart. A provider that fails here does not undo the change."""
        with self.store.transaction():
            if not (fault := striking(self.store, self.faults, "start", vm)):
                return
            error = fault.text or str(self.cloud.error(fault.kind, vm, "start"))
            self.cloud.save(self.cloud.revised(replace(vm, stopped=True), vm.inputs))
            self.store.log(Call("start", vm.type, vm.name, vm.place, vm.instance_type, error))
        # The provider does not read the VM again, so its state has it running.
        context.set_trailing_metadata([_partly_made(vm, error)])
        context.abort(grpc.StatusCode.UNKNOWN, error)

    def _attempt(self, act: Callable[[Resource], object], resource: Resource) -> str | None:
        try:
            if resource.is_vm and act != self.cloud.delete:
                self._hold_to_the_account(resource)
            act(resource)
        except CloudError as error:
            return str(error)
        return None

    def _hold_to_the_account(self, vm: Resource) -> None:
        before = self.store.find(vm.id)
        is_as_it_was = before and before.instance_type == vm.instance_type
        if is_as_it_was or not (self.folder and (self.folder / ACCOUNT_NAME).exists()):
            return
        from provider_lib.catalog import default_catalog
        from provider_lib.sandbox.account import SandboxAccount

        try:
            account = SandboxAccount(self.folder, default_catalog())
        except VmfitError as error:
            raise CloudError(str(error)) from None
        account.admit(self.cloud, vm, "update" if before else "create")


def _partly_made(resource: Resource, error: str) -> tuple[str, bytes]:
    """The trailer by which a provider tells the engine of a resource that exists but failed."""
    status = protocol_module("status_pb2").Status(
        code=grpc.StatusCode.UNKNOWN.value[0], message=error
    )
    detail = messages.ErrorResourceInitFailed(
        id=resource.id,
        properties=_struct(resource.outputs),
        inputs=_struct(resource.inputs),
        reasons=[error],
    )
    status.details.add().Pack(detail)
    return "grpc-status-details-bin", status.SerializeToString()


def _token(request: Any) -> str:
    return request.urn.split("::")[2].rpartition("$")[2]


def _plain(value: Any) -> Any:
    if isinstance(value, struct_pb2.Struct):
        return {key: _plain(inner) for key, inner in sorted(value.items())}
    if isinstance(value, struct_pb2.ListValue):
        return [_plain(inner) for inner in value.items()]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _struct(properties: Properties) -> struct_pb2.Struct:
    struct = struct_pb2.Struct()
    struct.update(properties)
    return struct


def serve(cloud: str, database: str, environment: Mapping[str, str]) -> None:
    engine = os.getppid()
    faults = [Fault(**plain) for plain in json.loads(environment.get(FAULTS_VARIABLE, "[]"))]
    options = [("grpc.max_receive_message_length", _MOST_MESSAGE_BYTES)]
    server = grpc.server(ThreadPoolExecutor(16), options=options)
    service.add_ResourceProviderServicer_to_server(
        Plugin(cloud, Store(database), faults, Path(database).parent), server
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    # An engine that is killed cannot stop its plugins.
    while os.getppid() == engine:
        time.sleep(0.2)
    os._exit(0)


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2], os.environ)
