"""How a memory is written, replaced and destroyed. Read it in this order:

codec       A memory as JSON.
decisions   The rules that are pure functions.
ledger      One scope's open transaction: its memories, markers and notes.
writing     Stores turns and entries. `resends` finds beforehand what is new in a session.
versions    Keeps and reads a memory's history.
destroying  Deletes, erases, rewinds and sweeps.
database    Opens a ledger on a store.
reanalysis  Makes stored search terms anew, after an upgrade or a change of language.
"""
