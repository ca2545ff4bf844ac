"""Every guess about a table: what is an ID, a date, a copied row, a time series or a code in y.

A fit guesses once, and gets a record. `columns` makes the one for a model that reads a table, and
`rows` the one for a search or a threshold. Both rest on the rules in the other modules.

What a mistake would cost sets how bold a guess may be:

- What the user says beats any guess.
- A guess that makes a promise more cautious costs only tightness, so slight evidence is enough.
- A guess that leaves a column or a row out of the model costs accuracy. It needs strong evidence,
  and a warning that names what was left out.
"""
