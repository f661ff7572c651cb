"""Undoes a removed service's work, with no gateway and no replica running."""

import asyncio
import contextlib
from collections.abc import Sequence
from typing import Any

from oarlock.context import Context
from oarlock.controller import Controller
from oarlock.errors import NotServed, OarlockError, describe, one_line
from oarlock.fields import dig, path
from oarlock.host.installation import WEBHOOK_KINDS, cluster_name
from oarlock.keys import DEPLOYMENT, Key
from oarlock.kube import Forbidden, Kube, NotFound
from oarlock.objects import is_terminating
from oarlock.roots import Root
from oarlock.service import Service
from oarlock.settings import ServiceSettings
from oarlock_cli.client import hints
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.wording import count

_MOST_PASSES = 5
_SECONDS_BETWEEN_PASSES = 1.0


async def clean_up(
    controller_type: type[Controller[Any]], settings: ServiceSettings, *, dry_run: bool
) -> None:
    """Prints each change. Raises OarlockError if something is left."""
    name = controller_type.name
    async with contextlib.AsyncExitStack() as stack:
        kube = await Kube.connect(settings.kubeconfig, settings.context, manager=f"oarlock-{name}")
        stack.push_async_callback(kube.close)
        without_gateway = settings.model_copy(update={"gateway": (), "tls_dir": None})
        service = Service(name, controller_type.reporter or name, without_gateway, kube)
        stack.push_async_callback(service.tasks.close)
        cleanup = _Cleanup(service, dry_run)
        if not dry_run:
            await cleanup.require_stopped()
        await cleanup.remove_webhooks()
        if controller_type.cleanup is not Controller.cleanup:  # it overrides the hook
            controller = controller_type(service)
            await controller.start()
            stack.push_async_callback(controller.stop)
            conflict = None
            if not settings.ignore_upstream:
                conflict = await controller.conflicting_controller()
            if conflict:
                print(one_line(f"Objects are left alone, unless --ignore-upstream: {conflict}"))
            else:
                await cleanup.restore_objects(controller)
        changes = count(cleanup.changes, "change")
        print(f"{name}: {changes} {'would be made' if dry_run else 'made'}")


class _Cleanup:
    def __init__(self, service: Service, dry_run: bool) -> None:
        self.changes = 0
        self._service = service
        self._dry_run = dry_run
        self._name = f"oarlock-{service.name}"
        self._namespace = service.settings.system_namespace
        self._slots = asyncio.Semaphore(service.settings.concurrency)

    async def require_stopped(self) -> None:
        found = await self._service.kube.get(Key(self._namespace, DEPLOYMENT, self._name))
        if found and found["spec"]["replicas"] and not is_terminating(found):
            settings = self._service.settings
            cluster = ClientOptions(kubeconfig=settings.kubeconfig, context=settings.context)
            scale = hints.kubectl(
                cluster, "scale", "-n", self._namespace, f"deployment/{self._name}", "--replicas=0"
            )
            raise OarlockError(
                f"{self._service.name} still runs, and would redo everything: remove it, or run "
                f"`{scale}`"
            )

    async def remove_webhooks(self) -> None:
        for kind in WEBHOOK_KINDS.values():
            key = Key("", kind, cluster_name(self._name, self._namespace))
            if found := await self._service.kube.get(key):
                ctx = await self._context(key)
                with contextlib.suppress(NotFound):
                    await ctx.delete(found, reason="nothing answers it any more")
                self._count_and_print(ctx)

    async def restore_objects(self, controller: Controller[Any]) -> None:
        """Until a pass finds nothing to do, since a replica's last writes may land during one."""
        for _ in range(_MOST_PASSES):
            before = self.changes
            keys, refusals = await self._keys(controller.roots)
            results = await asyncio.gather(*(self._restore(controller, k) for k in sorted(keys)))
            problems = [problem for problem in results if problem]
            if self._dry_run or not (problems or self.changes > before):
                break
            await asyncio.sleep(_SECONDS_BETWEEN_PASSES)
        else:
            if not problems:
                raise OarlockError(f"something keeps redoing the changes: is {self._name} running?")
        for problem in problems:
            print(problem)
        if refusals:
            raise refusals[0]
        if problems:
            raise OarlockError(f"{count(len(problems), 'object')} could not be cleaned up")

    async def _keys(self, roots: Sequence[Root]) -> tuple[set[Key], list[Forbidden]]:
        """A kind that may not be listed does not keep the others from being cleaned up."""
        keys: set[Key] = set()
        refusals = []
        for root in roots:
            try:
                keys.update(await self._keys_of(root))
            except Forbidden as refusal:
                refusals.append(refusal)
        return keys, refusals

    async def _keys_of(self, root: Root) -> list[Key]:
        """One for each object of this root."""
        kube, found = self._service.kube, []
        with contextlib.suppress(NotServed):
            resource = await kube.discovery.resolve(root.kind)
            confined_to = self._service.settings.namespaces if resource.namespaced else ()
            for namespace in confined_to or [""]:
                listed = await kube.list_leniently(root.kind, namespace, labels=root.selector)
                found += [item.object for item in listed]
        if root.having:
            found = [obj for obj in found if dig(obj, *path(root.having))]
        return [key for key in map(root.key_of, found) if key]

    async def _restore(self, controller: Controller[Any], key: Key) -> str:
        """Returns the problem, if any."""
        ctx = await self._context(key)
        try:
            async with self._slots:
                await controller.cleanup(ctx)
        except OarlockError as error:
            return one_line(f"cannot clean up {key}: {describe(error)}")
        finally:
            self._count_and_print(ctx)
        return ""

    async def _context(self, key: Key) -> Context:
        """It ignores pauses: a paused object must not keep a finalizer that nothing will remove."""
        return await self._service.context(
            key, caller="oarlock cleanup", dry_run=self._dry_run, ignore_pause=True
        )

    def _count_and_print(self, ctx: Context) -> None:
        self.changes += len(ctx.actions)
        for action in ctx.actions:
            verb = f"would {action.verb}" if self._dry_run else action.verb
            print(one_line(f"{verb} {action.object}: {action.reason}"))
