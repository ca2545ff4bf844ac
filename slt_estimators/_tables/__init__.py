"""Read a raw table as its user means it.

`table` takes any container apart into columns, and one `Reader` for each kind of column turns cells
into features. `encoder` joins the readers of one table. They keep plain arrays and vocabularies,
and are saved.
"""
