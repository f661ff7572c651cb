"""Generated pods, boosts and namespace constraints, judged by the real API server."""

import contextlib
import random

import pytest

from oarlock.testing import ApiError, eventually
from oarlock_cpu_boost.model.marks import MARK
from tests.support.cpu_boost.builders import (
    boost,
    container,
    fixed,
    limit_range,
    marks_of,
    percent,
    pod,
    quota,
)
from tests.support.cpu_boost.namespace import (
    GATED,
    KIND,
    NAME,
    in_parallel,
    resources,
    temporary_namespaces,
)

CPUS = ["0", "1m", "100m", "250m", "333m", "500m", "1", "1100m", "2", "4"]
PODS_PER_WORLD = 12


def any_container(rng, name, guaranteed):
    low, high = sorted(rng.choices(range(len(CPUS)), k=2))
    request, limit = CPUS[low], CPUS[high]
    cpu = rng.choice([f"{request}/{limit}"] * 4 + [f"{request}/none", f"none/{limit}", "none/none"])
    memory = rng.choice(["none/none", "64Mi/64Mi", "64Mi/64Mi", "32Mi/64Mi"])
    if guaranteed:
        cpu, memory = f"{limit}/{limit}", "64Mi/64Mi"
    made = container(cpu, memory, name)
    if rng.random() < 0.1:
        resource = rng.choice(["cpu", "memory"])
        made["resizePolicy"] = [{"resourceName": resource, "restartPolicy": "RestartContainer"}]
    return made


def any_pod(rng, name):
    guaranteed = rng.random() < 0.25
    main = [any_container(rng, f"app-{n}", guaranteed) for n in range(rng.randint(1, 3))]
    init = [
        any_container(rng, f"init-{n}", guaranteed) | rng.choice([{}, {"restartPolicy": "Always"}])
        for n in range(rng.choice([0, 0, 1, 2]))
    ]
    odd = [
        {"activeDeadlineSeconds": 3600},
        {"os": {"name": "windows"}},
        {"resources": {"requests": {"cpu": "4"}}},
    ]
    return pod(*main, name=name, initContainers=init, **rng.choice(odd + [{}] * 12), **GATED)


def any_boost(rng):
    def policy():
        if rng.random() < 0.6:
            return percent(rng.choice([1, 10, 50, 100, 900, 2**63 - 1]), rng.choice(["app", "0$"]))
        return fixed(rng.choice(CPUS), rng.choice([None, *CPUS]))

    options = rng.choice([{}, {}, {}, {"max_cpu": rng.choice(CPUS[3:])}, {"limits_only": "true"}])
    return boost(*(policy() for _ in range(rng.randint(1, 2))), **options)


def any_constraints(rng):
    cpu, ratio = rng.choice(["1", "2", "4", "6"]), rng.choice(["1100m", "2", "3300m", "10"])
    ranges = [
        limit_range(default=cpu),
        limit_range(defaultRequest="100m"),
        limit_range(max=cpu, min="100m"),
        limit_range(maxLimitRequestRatio=ratio),
        limit_range("Pod", max=cpu),
        limit_range("Pod", maxLimitRequestRatio=ratio),
    ]
    resource = rng.choice(["cpu", "requests.cpu", "limits.cpu"])
    scopes = rng.choice([[], [], ["Terminating"], ["NotTerminating"], ["NotBestEffort"]])
    constraints = [rng.choice(ranges)] if rng.random() < 0.6 else []
    return constraints + ([quota({resource: cpu}, scopes=scopes)] if rng.random() < 0.3 else [])


def check_seed(ns, seed):
    """Returns how many pods were boosted and put back."""
    rng = random.Random(seed)
    constraints, the_boost = any_constraints(rng), any_boost(rng)
    for constraint in constraints:
        ns.add_constraint(constraint)
    valid = []
    for wanted in [any_pod(rng, f"pod-{index}") for index in range(PODS_PER_WORLD)]:
        with contextlib.suppress(ApiError):
            valid.append((wanted, ns.create(wanted, dry_run=True)))

    ns.add_boost(the_boost)
    boosted = []
    for wanted, plain in valid:
        context = f"seed {seed}: {wanted} with {the_boost} under {constraints}"
        try:
            admitted = ns.create(wanted, dry_run=True)
        except ApiError as error:
            pytest.fail(f"{error}; {context}")
        assert admitted["status"]["qosClass"] == plain["status"]["qosClass"], context
        if marks_of(admitted):
            boosted.append((wanted, plain))
        else:
            assert resources(admitted) == resources(plain), context
    if any(constraint["kind"] == "ResourceQuota" for constraint in constraints):
        del boosted[1:]  # each was judged against an empty quota
    for wanted, _ in boosted:
        assert marks_of(ns.create(wanted))

    ns.api.delete(KIND, "web", ns.name)
    eventually(lambda: not ns.api.list("Pod", ns.name, labels=MARK))
    for wanted, plain in boosted:
        assert resources(ns.pod(wanted["metadata"]["name"])) == resources(plain), f"seed {seed}"
    return len(boosted)


def check_seeds(sandbox, seeds):
    with temporary_namespaces(sandbox, len(seeds)) as made:
        boosted = in_parallel(lambda pair: check_seed(*pair), zip(made, seeds, strict=True))
    assert sum(boosted) > 2 * len(seeds), "the generator hardly exercises the boost"


def test_a_boost_blocks_no_pod_keeps_its_class_and_is_undone_exactly(sandbox):
    check_seeds(sandbox, range(16))


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("remove_limits", [False, True])
def test_the_same_over_many_seeds(sandbox, remove_limits):
    with sandbox.changed(NAME, {"remove-limits": remove_limits}):
        check_seeds(sandbox, range(100, 220))
