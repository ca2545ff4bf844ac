"""The estimators: parameters, ``fit`` and ``predict``.

There are three bases, each below the last: `KernelMachine`, `PenalisedMachine` and
`KernelClassifier`. A machine names a `Storage` and a `Penalty`, states its problem, and tells the
search what it offers through a `MachineSpec`.
"""
