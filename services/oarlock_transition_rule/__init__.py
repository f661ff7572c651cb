"""PodTransitionRule: budgets, label checks and approvals that hold a pod until it may go.

`evaluation.decide` is the heart, and is pure. `passes` reads for it and stores its ledger;
`controller`, `guard` and `transition_api` are the three ways to start a pass.
"""
