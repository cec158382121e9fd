"""Numbers pasted from a console, a log, a C array or a table.

A text is split once into series and other lines (`series`). It is read only if no other line could be a
second series (`rivals`), and one reading explains every number of the first (`reading`, `other_readings`).
"""
