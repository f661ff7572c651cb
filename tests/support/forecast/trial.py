"""Planning changes and then making them, for several teams side by side."""

import json
import re
import secrets
import time
from dataclasses import dataclass

import yaml

from oarlock.keys import Key
from tests.support.cli.user import User
from tests.support.cpu_boost.namespace import in_parallel
from tests.support.forecast.cluster import KEYS
from tests.support.forecast.forecast import Forecast
from tests.support.forecast.manifests import REPOSITORY, TAGS, Team
from tests.support.forecast.reality import Reality, Stage, raised_cpu, refusals


@dataclass
class Outcome:
    title: str
    forecast: Forecast
    reality: Reality


class Trials:
    """Each input and each plan is kept in `directory`, under the title of its outcome."""

    def __init__(self, cluster, registry, directory):
        self._cluster, self._sandbox = cluster, cluster.sandbox
        self._host, self._directory = registry.host, directory
        repository = f"{registry.host}/{REPOSITORY}"
        self._digests = {
            f"{repository}:{tag}": f"{repository}@{registry.push(f'{REPOSITORY}:{tag}')}"
            for tag in TAGS
        }

    def team(self, seed):
        team = Team(seed, f"seed-{seed}-{secrets.token_hex(2)}", self._host)
        if not team.brings_namespace:
            self._sandbox.cluster.create_namespace(team.namespace)
        return team

    def of_changes(self, teams):
        """An outcome for each change of each team."""
        outcomes, states = [], dict.fromkeys(teams, Stage())
        for changes in zip(*(team.changes() for team in teams), strict=True):
            due = {team: each for team, each in zip(teams, changes, strict=True) if each.objects}
            latest = self._of_one_change_each(due, states)
            states |= {team: outcome.reality.after for team, outcome in latest.items()}
            outcomes += latest.values()
        return outcomes

    def of_turning_on(self, teams):
        """An outcome for each team, whose manifests arrive while every controller only observes."""

        def observed(team):
            self._apply(team, next(team.changes()))
            return Stage(self._cluster.settled(team.namespace, workloads=True, writing=False))

        self._restart_controllers(observing=True)
        try:
            states = in_parallel(observed, teams)
            plan = self._run("all", "--all")
            for team in teams:
                self._check_part(plan, team.namespace)
        except BaseException:
            self._restart_controllers(observing=False)
            raise
        outcomes = {
            team: Outcome(
                f"{team.namespace}-all", Forecast.of(plan, team.namespace), Reality(state)
            )
            for team, state in zip(teams, states, strict=True)
        }
        self._follow(outcomes, lambda: self._restart_controllers(observing=False))
        return list(outcomes.values())

    def _check_part(self, whole, namespace):
        """`--all -n` says of its namespace what `--all` does."""
        part = self._run(f"{namespace}-all", "--all", "-n", namespace)
        found, wanted = Forecast.of(part, namespace), Forecast.of(whole, namespace)
        assert found.writes == {each for each in wanted.writes if each[2].startswith(namespace)}
        assert (found.next_pods, found.ends) == (wanted.next_pods, wanted.ends)

    def _of_one_change_each(self, changes, states):
        def apply(team):
            outcomes[team].reality.refused_by_server = self._apply(team, changes[team])

        planned = in_parallel(lambda team: self._plan(team, changes[team], states[team]), changes)
        outcomes = dict(zip(changes, planned, strict=True))
        self._follow(outcomes, lambda: in_parallel(apply, changes))
        return outcomes

    def _restart_controllers(self, *, observing):
        self._sandbox.stop(*KEYS)
        for name in KEYS:
            self._sandbox.process(name).settings["observe-only"] = observing
        self._sandbox.start(*KEYS)

    def _plan(self, team, change, before):
        title = f"{team.namespace}-{change.title}"
        arguments = ["-f", self._save(team, change), "-n", team.namespace]
        plan = self._run(title, *arguments, *["--delete"] * change.delete)
        return Outcome(title, Forecast.of(plan, team.namespace), Reality(before))

    def _run(self, title, *arguments):
        result = User.of(self._sandbox).plans(*arguments, "-o", "json")
        (self._directory / f"{title}.json").write_text(result.stdout)
        plan = json.loads(result.stdout)
        assert plan["exitCode"] == result.returncode
        return plan

    def _save(self, team, change):
        path = self._directory / f"{team.namespace}-{change.title}.yaml"
        path.write_text(yaml.safe_dump_all(change.objects))
        return path

    def _apply(self, team, change):
        """Returns the keys of the objects that the API server has refused."""
        verb = ["delete", "--wait=false"] if change.delete else ["apply"]
        arguments = [*verb, "-n", team.namespace, "-f", str(self._save(team, change))]
        printed = self._sandbox.kubectl(*arguments, "-o", "name", check=False).stdout
        done = {re.sub(r"\..*/", "/", line) for line in printed.split()}
        keys = (Key.of(obj)._replace(namespace=team.namespace) for obj in change.objects)
        return {str(key) for key in keys if f"{key.kind.name.lower()}/{key.name}" not in done}

    def _follow(self, outcomes, act):
        """Fill in each team's reality: first with Kubernetes held, and then with it going on."""
        cluster = self._cluster

        def held(team):
            forecast, reality = outcomes[team].forecast, outcomes[team].reality
            objects = cluster.settled(team.namespace, workloads=False)
            reality.held = Stage(objects, cluster.writes(team.namespace, since))
            reality.refusals = refusals(self._sandbox, objects)
            forecast.replace_stand_ins(objects, self._digests)
            forecast.add_defaults(cluster, objects)

        def after(team):
            reality = outcomes[team].reality
            objects = cluster.settled(team.namespace, workloads=True)
            raised = raised_cpu(cluster.api, objects, reality.held.objects)
            reality.after = Stage(objects, cluster.writes(team.namespace, since), raised)

        with cluster.workloads_held():
            since = time.time()
            act()
            in_parallel(held, outcomes)
            since = time.time()
        in_parallel(after, outcomes)
