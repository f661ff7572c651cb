"""What `oarlock plan -o json` has said, in the terms of the comparison."""

import contextlib
import json
import re
from dataclasses import dataclass

from oarlock.fields import dig
from oarlock.testing import ApiError
from tests.support.forecast.cluster import DEPLOYMENT, kind_of, owner_of

_RAISED = re.compile(r"([\w-]+) from \S+ to ([\w.]+/[\w.]+)")


@dataclass
class Forecast:
    exit_code: int
    objects: dict
    """By key, what becomes of each input and each object that is written. None means gone."""
    writes: set
    """The controllers', as (controller, verb, key, subresource)."""
    without_defaults: set
    """The keys of objects that the API server has not seen as they are planned."""
    ends: set
    """The keys at which it says that it ends."""
    stand_ins: dict
    """By key, what it says that it has assumed."""
    next_pods: dict
    """By workload, for each remark on its next pods, the CPU of the containers that are raised."""
    refused_by_server: set
    refused_by_controllers: dict
    """By key, the field at fault."""
    new_refusals: bool

    @classmethod
    def of(cls, plan, namespace):
        """What it says of one namespace, and of the cluster-wide objects of that name."""

        def ours(items):
            return [each for each in items if namespace in each["object"].split("/")]

        objects, writes, without_defaults = {}, set(), set()
        for each in plan["inputs"]:
            if each["action"] != "refused":
                objects[each["object"]] = each["after"]
            if each["notChecked"]:
                without_defaults.add(each["object"])
        for step in plan["steps"]:
            for write in ours(step["writes"]):
                key = write["object"]
                objects[key] = write["after"]
                if step["controller"]:
                    writes.add((step["controller"], write["verb"], key, write["subresource"]))
                    if not write["subresource"]:
                        without_defaults.add(key)

        holding = [*plan["inputs"], *(step for step in plan["steps"] if step["final"])]
        remarks = [remark for each in holding for remark in ours(each["remarks"])]
        stand_ins, next_pods = {}, {}
        for remark in remarks:
            key, message = remark["object"], remark["message"]
            if remark["type"] == "assumption":
                stand_ins[key] = f"{stand_ins.get(key, '')} {message}"
            elif remark["type"] == "effect" and "next pods" in message and "first" not in message:
                next_pods.setdefault(key, []).append(dict(_RAISED.findall(message)))
        refusals = ours(plan["refusals"])
        return cls(
            exit_code=plan["exitCode"],
            objects=objects,
            writes=writes,
            without_defaults=without_defaults,
            ends={remark["object"] for remark in remarks if remark["type"] == "end"},
            stand_ins=stand_ins,
            next_pods=next_pods,
            refused_by_server={each["object"] for each in refusals if not each["controller"]},
            refused_by_controllers={r["object"]: r["field"] for r in refusals if r["controller"]},
            new_refusals=any(not each["already"] for each in plan["refusals"]),
        )

    def replace_stand_ins(self, stored, digests):
        """Put in the UIDs that new objects really got, and the digests for tags marked as such."""
        uids = {
            obj["metadata"]["uid"]: stored[key]["metadata"]["uid"]
            for key, obj in self.objects.items()
            if key in stored and dig(obj, "metadata", "uid")
        }
        for key, obj in self.objects.items():
            marked = self.stand_ins.get(key, "") + self.stand_ins.get(owner_of(obj), "")
            field = "image" if kind_of(key) == DEPLOYMENT else "imageDigest"
            images = {
                f'"{field}": "{tag}"': f'"{field}": "{digest}"'
                for tag, digest in digests.items()
                if tag in marked
            }
            text = json.dumps(obj)
            for stand_in, value in (uids | images).items():
                text = text.replace(stand_in, value)
            self.objects[key] = json.loads(text)

    def add_defaults(self, cluster, stored):
        """Have the API server complete the planned specs, by a dry run over the stored objects."""
        for key in self.without_defaults & stored.keys():
            planned, real = self.objects[key], stored[key]
            if planned and "spec" in planned and real["kind"] != "Pod":
                planned["metadata"].setdefault("generation", 1)
                # One that cannot take the stored object's place stays, and is seen to differ.
                with contextlib.suppress(ApiError):
                    planned["spec"] = cluster.dry_replace(real | {"spec": planned["spec"]})["spec"]
