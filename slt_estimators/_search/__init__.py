"""`SRMSearchCV`. Each of these imports only those before it.

Two modules hold what every stage reads:

- `scoring`: the caller's scorers, and the risk that they stand for.
- `records`: a candidate, its fit, and its outcome.

The stages follow:

1. `candidates` proposes what to try.
2. `criteria` estimates the risk of a fit.
3. `plan` settles how the candidates are ranked on one sample of rows.
4. `fitting` fits them.
5. `ranking` picks the winner.
6. `schedule` decides on how many rows to rank and to refit.
7. `certification` refits the winner, and says how far it can be trusted.

The other modules make up the estimator. A machine is reached only as a `Tunable`.
"""
