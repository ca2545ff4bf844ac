"""`SRMSearchCV`. Its folders are its stages, and `plan` settles how they go before the first fit.

`data` holds the rows, `candidates` proposes, `fitting` fits, `ranking` chooses, and `certification`
and `intervals` say how far the winner can be trusted. A machine is reached only as a `Tunable`.
"""
