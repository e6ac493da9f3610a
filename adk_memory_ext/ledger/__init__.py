"""How a memory is written, replaced and destroyed. Read it in this order:

decisions   The rules, as pure functions.
codec       A memory as JSON.
ledger      One scope's open transaction: its memories, markers and notes.
writing     Applies the rules to turns and entries.
versions    Keeps and reads a memory's history.
destroying  Deletes, erases, rewinds and sweeps.
database    Opens a ledger on a store.
reanalysis  Makes stored search terms anew, after an upgrade or a change of language.
"""
