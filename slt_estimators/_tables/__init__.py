"""Read a raw table as its user means it.

`table` takes any container apart into columns, `kinds` says what each holds, and one `Reader` for
each kind turns cells into features. `encoder` joins the readers of one table. They keep plain
arrays and vocabularies, and are saved.
"""
