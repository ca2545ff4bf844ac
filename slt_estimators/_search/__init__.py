"""`SRMSearchCV`: a *structure* proposes candidates, a *criterion* ranks them, and the *certificate*
bounds the winner's risk. Candidates that share a kernel are fitted along one *path*.

All that the search knows of a machine comes from its `MachineSpec`, its problem and its solutions.
"""
