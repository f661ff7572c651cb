"""PodTransitionRule: budgets, label checks and approvals that hold a pod until it may go.

A reconcile (`controller`), an eviction or a gRPC request (`api`) starts an evaluation. `evaluator`
reads a snapshot (`store`), plans from it (`decide`) and stores the new ledger. Only then are
approval servers called (`approval`) and the verdicts shown (`publish`).

A request that was refused a moment ago is refused again with no evaluation (`api.repeater`).
"""
